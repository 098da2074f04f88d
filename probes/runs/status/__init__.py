"""Whether an environment works, as far as its probes have shown."""
