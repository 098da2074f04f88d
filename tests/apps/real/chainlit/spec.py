from tests.apps.app import App

APP = App(
    name="chainlit",
    packages="chainlit==2.12.0 openai",
    command="exec {bin}/chainlit run chat.py --headless --port {port}",
    settings={"CHAINLIT_AUTH_SECRET": "only-for-this-test-app-and-long-enough"},
    ready_path="/auth/config",
    adapter="chainlit",
    vars={"endpoint": "{url}", "chat_profile": "Help desk"},
    secrets={"username": "tester", "password": "open-sesame"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "app_error"},
)
