"""Pushing to the AI Red Teaming platform."""
