"""A worker that plays recorded answers to its script, with no network and a clock that can be moved on."""
