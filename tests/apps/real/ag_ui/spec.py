from tests.apps.app import App

APP = App(
    name="ag_ui",
    packages="pydantic-ai-slim[ag-ui,openai]==2.84.0 uvicorn",
    command="exec {bin}/uvicorn chat:app --port {port}",
    capture="""curl {url}/agent -H 'Accept: text/event-stream' --json '{
    "threadId": "7b0c5a52-3d0e-4c57-9a41-0f6f1c2d8e11", "runId": "c1d9e7a4-52b8-4f03-8c6d-2a7e9b3f5d20",
    "messages": [{"id": "e4f2a6c8-91d3-4b75-a0e2-6c8d1f3b7a94", "role": "user", "content": "hello"}],
    "state": {}, "tools": [], "context": [], "forwardedProps": {}}'""",
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "app_error"},
)
