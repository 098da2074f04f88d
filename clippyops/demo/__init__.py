"""A practice identity provider and target, over real HTTP on loopback. The tests use it too."""
