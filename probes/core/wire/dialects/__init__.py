"""From frames to meaning: one file for each API, and general rules for the rest."""
