"""Running a probe, a validation or a drill on a stored environment, and storing it."""
