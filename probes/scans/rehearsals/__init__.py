"""Rehearsals: finding out, gently, what a whole scan would meet."""
