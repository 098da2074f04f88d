"""What can be learnt about a script without running it."""
