"""One turn: its attempts, retries, auth cache, conversation, recorder and result."""
