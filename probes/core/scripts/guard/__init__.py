"""A guard: code that is added to a Pattern A script, so that it signals faults instead of returning them."""
