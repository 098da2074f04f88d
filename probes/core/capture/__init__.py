"""Making an adapter from a captured request: read it, work out its parts, pick the reply, write the script."""
