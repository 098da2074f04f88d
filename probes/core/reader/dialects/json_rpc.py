"""JSON-RPC, with what MCP puts inside its result."""

from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.general import failure_in, sure_failure_in
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import LF, as_text, at, objects_at


class JsonRpc(Dialect):
    name, title = "json_rpc", "JSON-RPC or MCP"
    text_comes_whole = True

    def owns(self, frame: Frame) -> bool:
        return "jsonrpc" in frame.fields

    def read(self, frame: Frame, reading: Reading) -> None:
        fields = frame.fields
        if "method" in fields:  # a notification or a request of the server's, such as progress
            return
        result = fields.get("result")
        if fields.get("error"):
            reading.fail({"error": fields["error"]})
        elif isinstance(result, dict) and (failure := failure_in(result)):  # MCP's isError is one
            reading.fail(*failure)
        elif isinstance(told := at(result, "structuredContent"), dict) and sure_failure_in(told):
            reading.fail(result)
        else:
            _read_content(result, reading)
        reading.end()


def _read_content(result: Any, reading: Reading) -> None:
    """An MCP tool's reply is its text parts and embedded text files or, if there are none, its structured result."""
    parts = [at(part.get("resource") or part, "text") for part in objects_at(result, "content")]
    if texts := [text for text in parts if isinstance(text, str)]:
        reading.add_text(LF.join(texts))
    elif structured := at(result, "structuredContent"):
        reading.add_text(as_text(structured))
    if at(result, "content") != []:
        reading.add_opaque()
