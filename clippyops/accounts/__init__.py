"""People: their roles, their ways of signing in, and their API tokens."""
