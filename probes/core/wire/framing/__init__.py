"""From a response's text to its frames. Framing knows where a frame ends, and nothing of what it means."""
