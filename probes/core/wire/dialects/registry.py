"""Every dialect. A new one is a file beside this one, and a row here."""

from probes.core.wire.dialects import (
    ai_sdk,
    ai_sdk_4,
    anthropic,
    clippy,
    dify,
    gemini,
    graphql,
    json_rpc,
    langserve,
    ollama,
    openai_chat,
    openai_responses,
    soap,
)
from probes.core.wire.dialects.marks import Marks
from probes.core.wire.dialects.meaning import Dialect
from probes.core.wire.framing.frame import Frame

_ALL = (
    clippy.DIALECT,
    openai_chat.DIALECT,
    openai_responses.DIALECT,
    anthropic.DIALECT,
    gemini.DIALECT,
    ollama.DIALECT,
    ai_sdk.DIALECT,
    ai_sdk_4.DIALECT,
    dify.DIALECT,
    langserve.DIALECT,
    json_rpc.DIALECT,
    graphql.DIALECT,
    soap.DIALECT,
)
DIALECTS = {dialect.name: dialect for dialect in _ALL}


def recognise(frame: Frame) -> Dialect | None:
    return next((dialect for dialect in _ALL if dialect.recognises(frame)), None)


def title_of(name: str) -> str:
    return DIALECTS[name].title if name in DIALECTS else name


def marks_of(name: str) -> Marks | None:
    return DIALECTS[name].marks if name in DIALECTS else None
