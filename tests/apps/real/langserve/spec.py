from tests.apps.app import App

APP = App(
    name="langserve",
    packages="langserve[server]==0.3.3 langchain-openai uvicorn",
    command="exec {bin}/uvicorn chat:app --port {port}",
    settings={"LANGSMITH_TRACING": "false"},
    ready_path="/chat/input_schema",
    capture="""curl {url}/chat/stream --json '{"input": [{"type": "human", "content": "hello"}]}'""",
    causes=dict.fromkeys(("401", "429", "500", "dies"), "app_error"),
    lacks={"reasoning": "LangChain's OpenAI client drops it."},
)
