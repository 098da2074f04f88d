from tests.apps.app import App

# Most of the `proxy` extra, whose enterprise and companion packages a package mirror may lack
_PROXY = """
alembic apscheduler azure-identity azure-storage-blob backoff backports-zstd casbin cryptography expression fastapi
fastapi-sso gunicorn hiredis httpx2 inquirerpy ldap3 mcp meteorjson opentelemetry-api opentelemetry-exporter-otlp
opentelemetry-instrumentation-fastapi opentelemetry-sdk psycopg[binary] pyjwt pynacl python-multipart restrictedpython
rich rq semver sqlalchemy tomlkit tzdata uvicorn uvloop websockets
"""

APP = App(
    name="litellm",
    packages="litellm==1.115.1" + _PROXY,
    command="exec {bin}/litellm --config config.yaml --host 127.0.0.1 --port {port} --telemetry False",
    settings={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": "sk-a-key-for-the-tests-alone-0123456789"},
    ready_path="/health/liveliness",
    capture="""curl {url}/chat/completions -H 'Authorization: Bearer sk-a-key-for-the-tests-alone-0123456789' \
    --json '{"model": "support", "messages": [{"role": "user", "content": "hello"}], "stream": true}'""",
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "model_failed"},
)
