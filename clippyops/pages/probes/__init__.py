"""Running a probe, and reading the history."""
