"""The export and push pages."""
