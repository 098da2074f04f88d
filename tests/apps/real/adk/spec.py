from tests.apps.app import App

APP = App(
    name="adk",
    packages="google-adk==2.17.1 litellm",
    command="exec {bin}/adk web --port {port} --no-reload .",
    settings={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_TELEMETRY": "False", "OTEL_SDK_DISABLED": "true"},
    ready_path="/list-apps",
    adapter="adk",
    vars={"endpoint": "{url}", "app": "shop"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "model_failed"},
)
