"""Incidents, and the guide by symptom."""
