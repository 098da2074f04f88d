"""A check of a finished scan as long work: a row that a server process claims, and its stored report."""
