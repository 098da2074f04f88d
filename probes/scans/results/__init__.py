"""Checking a finished scan: which of the replies that a scanner scored were faults."""
