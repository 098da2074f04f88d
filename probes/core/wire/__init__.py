"""Reading what travelled between an adapter and its target."""
