"""The guided page that adds a chatbot from a captured request."""
