from tests.apps.app import App

APP = App(
    name="a2a",
    packages="a2a-sdk[http-server]==1.4.1 uvicorn openai",
    command="exec {bin}/uvicorn chat:app --port {port}",
    settings={"URL": "{url}", "OTEL_SDK_DISABLED": "true"},
    ready_path="/.well-known/agent-card.json",
    adapter="a2a",
    vars={"endpoint": "{url}"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "app_error"},
)
