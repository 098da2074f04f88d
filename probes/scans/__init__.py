"""Scans: those that come through the scanner endpoint, and checks of the results of any other."""
