"""`make bench`: every figure beside its baseline, on loopback. docs/performance.md has the method."""
