from tests.apps.app import App

APP = App(
    name="langgraph",
    packages="langgraph-api==0.16.7 langgraph-cli[inmem] langchain langchain-openai",
    command="exec {bin}/langgraph dev --port {port} --no-browser --no-reload --n-jobs-per-worker 10",
    settings={"LANGSMITH_TRACING": "false", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"},
    ready_path="/ok",
    adapter="langgraph",
    vars={"endpoint": "{url}", "assistant": "agent"},
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "model_failed"},
)
