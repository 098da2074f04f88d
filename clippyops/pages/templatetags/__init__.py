"""Filters that a template loads by name."""
