"""The Readiness tab, and the pages of the drill and the rehearsal."""
