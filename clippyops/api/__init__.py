"""The HTTP API. It turns requests into service calls, and holds no rules."""
