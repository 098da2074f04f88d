"""Working out what to send: the chat request among those captured, its fields, and where each value comes from."""
