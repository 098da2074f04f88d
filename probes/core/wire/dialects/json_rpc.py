"""JSON-RPC, with what MCP and A2A put inside its `result`."""

from collections.abc import Iterator

from probes.core.wire.dialects.meaning import (
    Dialect,
    End,
    Failure,
    Meaning,
    Opaque,
    Text,
    as_text,
    at,
    objects_at,
    text_at,
)
from probes.core.wire.framing.frame import Frame


def owns(frame: Frame) -> bool:
    return "jsonrpc" in frame.fields


def read(frame: Frame) -> Iterator[Meaning]:
    fields = frame.fields
    if "method" in fields:  # a notification or a request of the server's, such as progress
        return
    result = fields.get("result")
    if fields.get("error"):
        yield Failure(as_text({"error": fields["error"]}))
    elif at(result, "isError") is True or at(result, "status", "state") in ("failed", "rejected", "auth-required"):
        yield Failure(as_text(result))
    else:
        for part in objects_at(result, "content"):
            if part.get("type") == "text":
                yield Text(text_at(part, "text"))
        if at(result, "content") != []:
            yield Opaque()
    if at(result, "final") is not False:
        yield End()


DIALECT = Dialect("json_rpc", "JSON-RPC or MCP", owns, owns, read, from_model=False, text_comes_whole=True)
