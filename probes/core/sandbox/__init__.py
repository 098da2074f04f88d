"""The processes that adapter scripts run in, and the platform runtime inside them."""
