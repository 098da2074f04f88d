"""Real scanners against a practice target that logs its own truth."""
