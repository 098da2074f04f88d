"""Getting a validated var set to the platform."""
