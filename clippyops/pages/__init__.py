"""The pages. They turn requests into service calls, and hold no rules."""
