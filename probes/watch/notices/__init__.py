"""Alerts that periodic rounds find: a coming expiry, a failing scan, and drift on the platform."""
