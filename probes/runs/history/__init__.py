"""Reading what probes have left: the history, its incidents, and their fixes."""
