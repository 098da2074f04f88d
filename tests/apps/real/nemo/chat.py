from nemoguardrails.server.api import app

app.rails_config_path = "configs"
