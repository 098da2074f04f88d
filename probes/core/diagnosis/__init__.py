"""Naming the cause of a failure: a catalogue of causes, and rules for each place where a turn can fail."""
