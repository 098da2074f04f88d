"""Bringing settings in from the files and commands that people already have."""
