"""Every dialect, in the order in which they are tried. A new one is a file beside this one, and a row here.

A script holds only the dialect that its target speaks, and has a `DIALECTS` of its own.
"""

from probes.core.reader.dialects.a2a import A2A
from probes.core.reader.dialects.adk import Adk
from probes.core.reader.dialects.ag_ui import AgUi
from probes.core.reader.dialects.ai_sdk import AiSdk
from probes.core.reader.dialects.ai_sdk_4 import AiSdk4
from probes.core.reader.dialects.anthropic import Anthropic
from probes.core.reader.dialects.chainlit import Chainlit
from probes.core.reader.dialects.clippy import Clippy
from probes.core.reader.dialects.dify import Dify
from probes.core.reader.dialects.gemini import Gemini
from probes.core.reader.dialects.gradio import Gradio
from probes.core.reader.dialects.graphql import GraphQL
from probes.core.reader.dialects.json_rpc import JsonRpc
from probes.core.reader.dialects.langgraph import LangGraph
from probes.core.reader.dialects.langserve import LangServe
from probes.core.reader.dialects.ollama import Ollama
from probes.core.reader.dialects.openai_chat import OpenAIChat
from probes.core.reader.dialects.openai_responses import OpenAIResponses
from probes.core.reader.dialects.soap import Soap
from probes.core.reader.dialects.streamlit import Streamlit
from probes.core.reader.reading import Dialect

_ALL = (
    Clippy,
    OpenAIChat,
    OpenAIResponses,
    Anthropic,
    Gemini,
    Ollama,
    AiSdk,
    AiSdk4,
    AgUi,
    Dify,
    Chainlit,
    Gradio,
    Adk,
    LangGraph,
    Streamlit,
    LangServe,
    A2A,
    JsonRpc,
    GraphQL,
    Soap,
)
DIALECTS: dict[str, type[Dialect]] = {dialect.name: dialect for dialect in _ALL}


def unpacked(url: str, message: bytes) -> str:
    """Return a binary message of the WebSocket at `url` as text."""
    kinds = (kind for kind in _ALL if kind.socket_path and url.partition("?")[0].endswith(kind.socket_path))
    return next(kinds, Dialect)().unpacked(message)
