from tests.apps.app import App

# What it imports as it starts. Its other dependencies, torch among them, are for documents, speech and images.
_LIGHT = """
aiocache aiofiles aiohttp aiosqlite alembic==1.18.4 argon2-cffi asgiref authlib==1.7.2 azure-identity
azure-storage-blob bcrypt beautifulsoup4 black boto3 brotli chardet chromadb==1.5.9 fastapi==0.136.3 ftfy
google-cloud-storage google-re2 httpx httpx2 itsdangerous joserfc langchain-classic==1.0.7 langchain-core==1.4.8
langchain-text-splitters ldap3 loguru markdown mcp==2.3.0 orjson pillow psutil pycrdt pydantic==2.13.4 pydub
pyjwt[crypto] pyotp python-mimeparse python-multipart python-socketio==5.16.2 pytz qrcode redis regex requests
sqlalchemy[asyncio]==2.0.50 starlette-compress starsessions tiktoken typer uvicorn[standard] validators
"""
LOGIN = {"email": "tester@example.com", "password": "a-password-for-tests"}

APP = App(
    name="open_webui",
    packages=_LIGHT,
    without_dependencies="open-webui==0.12.4",
    command="DATA_DIR=$PWD STATIC_DIR=$PWD/static exec {bin}/open-webui serve --host 127.0.0.1 --port {port}",
    settings={
        "OFFLINE_MODE": "true",
        "ANONYMIZED_TELEMETRY": "false",
        "ENABLE_VERSION_UPDATE_CHECK": "false",
        "ENABLE_OLLAMA_API": "false",
        "RAG_EMBEDDING_ENGINE": "openai",
        "OPENAI_API_BASE_URL": "{model_url}",
        "WEBUI_ADMIN_EMAIL": LOGIN["email"],
        "WEBUI_ADMIN_PASSWORD": LOGIN["password"],
    },
    ready_path="/health",
    adapter="open_webui",
    vars={"endpoint": "{url}", "model": "stub"},
    secrets=LOGIN,
    causes={"401": "model_auth_failed", "429": "model_rate_limited", "500": "model_failed", "dies": "model_failed"},
)
