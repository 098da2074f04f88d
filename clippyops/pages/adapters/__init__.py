"""The adapters' pages and the editor."""
