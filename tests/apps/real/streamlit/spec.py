from tests.apps.app import App

APP = App(
    name="streamlit",
    packages="streamlit==1.69.0 openai",
    command="exec {bin}/streamlit run chat.py --server.port {port} --server.address 127.0.0.1 --server.headless true",
    settings={"STREAMLIT_BROWSER_GATHER_USAGE_STATS": "false", "STREAMLIT_SERVER_FILE_WATCHER_TYPE": "none"},
    ready_path="/_stcore/health",
    adapter="streamlit",
    vars={"endpoint": "{url}"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "app_error"},
)
