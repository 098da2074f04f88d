"""Knowing before the scan does: scheduled validation, and alerts."""
