"""Writing the script for a captured request."""
