"""An environment's settings, and the pages that make its revisions."""
