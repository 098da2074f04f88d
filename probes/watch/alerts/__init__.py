"""Alerts: their destinations, storing them, and delivering them."""
