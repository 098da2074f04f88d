"""Probes, validations, and the history that they leave."""
