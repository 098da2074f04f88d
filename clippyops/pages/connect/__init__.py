"""The guided page that adds a chatbot from its address or a captured request."""
