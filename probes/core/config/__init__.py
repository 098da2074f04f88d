"""An environment's values, their file, and the limits."""
