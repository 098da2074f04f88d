"""The scanner endpoint: what is sent for a scanner, when, and what it is told."""
