from tests.apps.app import App

APP = App(
    name="nemo",
    packages="nemoguardrails[server]==0.24.1",
    command="exec {bin}/uvicorn chat:app --port {port}",  # its own command listens on every address
    settings={
        "NEMO_GUARDRAILS_NO_USAGE_STATS": "1",
        "NEMO_GUARDRAILS_DISABLE_CHAT_UI": "true",
        "MAIN_MODEL_BASE_URL": "{model_url}",
    },
    ready_path="/v1/rails/configs",
    capture="""curl {url}/v1/chat/completions --json '{"model": "stub", "stream": true,
    "messages": [{"role": "user", "content": "hello"}], "guardrails": {"config_id": "support"}}'""",
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "model_failed"},
    lacks={"tools": "It passes tool calls on only when it does not stream.", "reasoning": "Its stream drops it."},
)
