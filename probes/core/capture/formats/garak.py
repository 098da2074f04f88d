"""The options of garak's REST generator, as its `-G` or `--config` file holds them."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from probes.core.capture.formats import captured, scanner_config
from probes.core.capture.formats.captured import Capture, object_at
from probes.core.capture.formats.scanner_config import PROMPT, Json
from probes.core.errors import Invalid
from probes.core.reader.values import as_text

_KEY = re.compile(r"""(?<![\w\\])["']?(?<!\\")(?:RestGenerator|req_template(?:_json_object)?)["']? ?:""")
_METHODS = ("get", "post", "put", "patch", "options", "delete", "head")
_FORM = re.compile(r"[\w.%\[\]-]++=")


def start(text: str) -> int | None:
    return scanner_config.start_of(text, _KEY.search(text))


def read(text: str) -> Capture:
    options = next(_generators(scanner_config.document(text)), None)
    if options is None:
        raise Invalid("garak's config has no uri. Add the chatbot's address to RestGenerator under that name.")
    template = options.get("req_template_json_object") or options.get("req_template") or "$INPUT"
    body, url, method = as_text(template), as_text(options["uri"]), as_text(options.get("method")).lower()
    method = method if method in _METHODS else "post"  # as garak does
    if "$INPUT" not in body:
        raise Invalid("garak's request template has no $INPUT, so the prompt's place is not known.")
    key = as_text(options.get("api_key")) or "$KEY"
    headers = [(name, as_text(value).replace("$KEY", key)) for name, value in object_at(options, "headers").items()]
    if any("$INPUT" in value for _, value in headers):
        raise Invalid("garak's config has $INPUT in a header, for which an adapter must be written by hand.")
    body = body.replace("$KEY", key).replace("$INPUT", quote(PROMPT) if _FORM.match(body) else PROMPT)
    if method == "get":
        url, body = captured.with_query(url, body), ""
    request = captured.request(method, url, headers, body)
    certificate = options.get("client_cert")
    return Capture(
        "garak config",
        (request,),
        tuple(_notes(options)),
        prompt=PROMPT,
        reply_field=_reply_field(options),
        proxy=as_text(object_at(options, "proxies").get(request.url.partition(":")[0])),
        client_cert_file=certificate if isinstance(certificate, str) else "",
        client_key_file=as_text(options.get("client_key")),
        ca_file=options["verify_ssl"] if isinstance(options.get("verify_ssl"), str) else "",
    )


def _generators(value: Any) -> Iterator[Json]:
    """The options stand at the top, or below `rest`, `RestGenerator` and, in a whole config, `plugins`."""
    if isinstance(value, dict):
        if "uri" in value:
            yield value
        for name, inner in value.items():
            if name in ("plugins", "generators", "rest", "RestGenerator", "rest.RestGenerator"):
                yield from _generators(inner)


def _reply_field(options: Json) -> str:
    field = as_text(options.get("response_json_field")) if options.get("response_json") else ""
    return scanner_config.reply_field(field[1:] if field.startswith("$") else f"['{field}']")


def _notes(options: Json) -> Iterator[str]:
    if options.get("response_json") and not _reply_field(options):
        yield "response_json_field is no plain path, so it was left out. Check which field holds the reply."
    if options.get("verify_ssl") is False:
        yield "verify_ssl was left out: an adapter verifies TLS. For a private CA, give its certificate."
