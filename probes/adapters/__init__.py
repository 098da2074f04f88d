"""Stored scripts and their versions."""
