"""Vars, encrypted secrets and their revisions."""
