from tests.apps.app import App

APP = App(
    name="gradio",
    packages="gradio==6.34.0 openai",
    command="exec {bin}/uvicorn chat:app --port {port}",
    settings={"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"},
    ready_path="/config",
    adapter="gradio",
    vars={"endpoint": "{url}"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "app_error"},
)
