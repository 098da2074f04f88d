"""An adapter script, and what can be learnt about it without running it."""
