"""Signing in, a person's own page, and the users page."""
