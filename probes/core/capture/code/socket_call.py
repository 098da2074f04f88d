"""The part of a generated script that chats on a WebSocket."""

from dataclasses import asdict
from pathlib import Path

from probes.core.capture.code import expressions
from probes.core.capture.code.expressions import Code, call, statement
from probes.core.capture.code.request import RequestCode
from probes.core.capture.formats.captured import Send

OUTPUT = "reader.scored(context, response.found, prompt=inference_input.prompt)"
WHOLE_RESPONSE = "response.text or reader.scored(context, response.found)"


def sending(request: RequestCode, *, knows_reply: bool, has_own_tls: bool) -> list[str]:
    tls: dict[str, Code] = {"tls": "tls_context(context)"} if has_own_tls else {}
    talk = call("talk", "context", request.url, "SENDS", "REPLY" if knows_reply else "{}", **request.arguments, **tls)
    return [*request.statements, statement("response = ", talk)]


def definitions(sends: tuple[Send, ...]) -> list[str]:
    """Return the messages as data, and the code that sends them."""
    described = [{key: it for key, it in asdict(send).items() if it not in ("", ())} for send in sends]
    about = "# Each message: its field of `json` above, its wrapping, and how much the server says before it.\n"
    source = Path(__file__).with_name("socket_script.py").read_text(encoding="utf-8")
    return [
        about + statement("SENDS = ", expressions.constant(described), indent=0) + "\n",
        source.partition("from probes.core import reader\n\n")[2],
    ]
