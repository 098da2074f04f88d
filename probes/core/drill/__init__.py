"""The fault drill: one real turn, replayed to the script offline with one fault at a time."""
