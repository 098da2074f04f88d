from tests.apps.app import App

APP = App(
    name="nextjs",
    npm=True,
    command="ln -s {home}/node_modules . && exec node_modules/.bin/next dev --webpack -H 127.0.0.1 -p {port}",
    settings={"NEXT_TELEMETRY_DISABLED": "1"},
    ready_path="/api/chat",
    capture="""curl {url}/api/chat --json '{"id": "Xk3vQ9mZt7LpR2aB", "trigger": "submit-message",
    "messages": [{"parts": [{"type": "text", "text": "hello"}], "id": "h8WcN4sYd1FgJ6uE", "role": "user"}]}'""",
    causes=dict.fromkeys(("401", "429", "500", "dies"), "app_error"),  # the SDK says only "An error occurred."
)
