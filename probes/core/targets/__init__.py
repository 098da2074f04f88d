"""One folder for each bundled target: its script, its keys, and advice that is true of it alone."""
