"""The shared adapter core. Nothing here imports Django."""
