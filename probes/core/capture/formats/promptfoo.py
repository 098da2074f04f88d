"""The HTTP providers of a promptfoo config. Its templates are filled in, and none of its JavaScript is run."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, urlencode

from probes.core.capture.formats import captured, raw_http, scanner_config
from probes.core.capture.formats.captured import Capture, Request, object_at
from probes.core.capture.formats.scanner_config import PROMPT, Json
from probes.core.errors import Invalid
from probes.core.reader.values import as_text

_LIST = re.compile(r"""^["']?(?:providers|targets)["']? ?:|(?<!\\)"(?:providers|targets)" ?:""", re.MULTILINE)
_HTTP_ID = re.compile(r"""(?:\bid["']? ?: *+["']?https?\b|- ["']?https?://\S++\s++config:)""")
_IS_HTTP = re.compile(r"https?(?:$|:)")
_TEMPLATE = re.compile(r"\{\{ *+([\w.]{1,60}+) *+(?:\| *+(dump|urlencode|safe|trim) *+)?\}\}")
_BEFORE_A_VALUE = re.compile(r"""(?:\A|\A\w++ |["/=]|: (?:\w++ )?)\Z""")
_AFTER_A_VALUE = re.compile(r"""\Z|["/&?;\r\n]""")
_SESSION_ID = "7d1f6c52-3b9e-4a08-9c47-52e8b0a6d913"  # stands where promptfoo puts a conversation's id
_BY_HAND = ("transformRequest", "auth", "signatureAuth", "multipart", "session")
_LEFT_OUT = ("sessionParser", "tls", "validateStatus")


def start(text: str) -> int | None:
    return scanner_config.start_of(text, _LIST.search(text) if _HTTP_ID.search(text) else None)


def read(text: str) -> Capture:
    document = scanner_config.document(text)
    configs = list(_http_configs(document))
    if not configs:
        raise Invalid("promptfoo's config has no HTTP provider: one whose id is http, https or a URL.")
    known = {name: as_text(value) for name, value in object_at(object_at(document, "defaultTest"), "vars").items()}
    known |= {f"env.{name}": as_text(value) for name, value in object_at(document, "env").items()}
    requests = tuple(_request(config, known | {"prompt": PROMPT, "sessionId": _SESSION_ID}) for config in configs)
    if not any(PROMPT in request.body or quote(PROMPT) in request.url + request.body for request in requests):
        raise Invalid("promptfoo's provider has no {{prompt}} in its URL or body, so the prompt's place is not known.")
    fields = {_reply_field(config) for config in configs}
    notes = dict.fromkeys(note for config in configs for note in _notes(config))
    field = fields.pop() if len(fields) == 1 else ""
    return Capture("promptfoo config", requests, tuple(notes), prompt=PROMPT, reply_field=field)


def _http_configs(document: Any) -> Iterator[Json]:
    listed = (document.get("targets") or document.get("providers")) if isinstance(document, dict) else None
    for provider in listed if isinstance(listed, list) else ():
        if isinstance(provider, dict) and provider:
            name = as_text(provider.get("id")) or next(iter(provider))
            if _IS_HTTP.match(name):
                yield {"url": name} | object_at(provider if "id" in provider else provider[name], "config")


def _request(config: Json, known: dict[str, str]) -> Request:
    for option in _BY_HAND:
        if config.get(option):
            raise Invalid(f"promptfoo's provider uses {option}, for which an adapter must be written by hand.")
    for option in ("request", "body"):
        if as_text(config.get(option)).startswith("file://"):
            raise Invalid(f"promptfoo reads the {option} from a file, which is not opened here. Put it in the config.")
    if raw := as_text(config.get("request")):
        return _raw_request(raw, known, "https" if config.get("useHttps") else "http")
    headers = [(name, _filled(as_text(value), known)) for name, value in object_at(config, "headers").items()]
    query = {name: _filled(as_text(value), known) for name, value in object_at(config, "queryParams").items()}
    url = _filled(as_text(config["url"]), known).replace(PROMPT, quote(PROMPT))
    if unset := re.match(r"(?:\w++://)?[^/$]*+\$\{([\w.]++)\}", url):
        raise _unknown(unset[1])
    body = config.get("body")
    if isinstance(body, dict | list):
        body, content_type = json.dumps(_filled_json(body, known), ensure_ascii=False), "application/json"
    else:
        body, content_type = _filled(as_text(body), known, is_source=True), "text/plain"
    if body and not captured.has_header(headers, "Content-Type"):
        headers.append(("Content-Type", content_type))
    method = as_text(config.get("method")) or ("POST" if body else "GET")
    url = captured.with_query(url, urlencode(query, quote_via=quote, errors="replace"))
    return captured.request(method, url, headers, body)


def _raw_request(raw: str, known: dict[str, str], scheme: str) -> Request:
    first, newline, rest = _filled(raw.strip(), known, is_source=True).partition("\n")
    line, headers, body = raw_http.message(first.replace(PROMPT, quote(PROMPT)) + newline + rest)
    target = line["target"] or ""
    url = f"{scheme}://{captured.header_of(headers, 'Host')}{target}" if target.startswith("/") else target
    return captured.request(line["method"] or "", url, headers, body)


def _filled_json(value: Any, known: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _filled_json(item, known) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled_json(item, known) for item in value]
    return _filled(value, known) if isinstance(value, str) else value


def _filled(text: str, known: dict[str, str], *, is_source: bool = False) -> str:
    """A variable without a value stays as a placeholder, which is asked for. In JSON's source, `dump` adds quotes."""

    def value_of(found: re.Match[str]) -> str:
        name, applied = found[1], found[2]
        if name in known:
            value = quote(known[name], errors="replace") if applied == "urlencode" else known[name]
            return json.dumps(value) if applied == "dump" and is_source else value
        before = text[max(found.start() - 40, 0) : found.start()]
        if applied == "dump" or not (_BEFORE_A_VALUE.search(before) and _AFTER_A_VALUE.match(text, found.end())):
            raise _unknown(name)
        return "${" + name.removeprefix("env.") + "}"

    if re.search(r"\{[{%]", _TEMPLATE.sub("", text)):
        raise Invalid("promptfoo's provider has a template with logic in it. Write its result in its place.")
    if text.count("{{") * max(map(len, known.values())) > scanner_config.MOST_BYTES:
        raise Invalid("promptfoo's variables expand to too much text.")
    return _TEMPLATE.sub(value_of, text)


def _unknown(name: str) -> Invalid:
    return Invalid(f"The config does not set the variable {name}. Put the value in its place.")


def _transform(config: Json) -> str:
    return as_text(config.get("transformResponse") or config.get("responseParser")).strip()


def _reply_field(config: Json) -> str:
    transform = _transform(config)
    return scanner_config.reply_field(transform.removeprefix("json")) if transform.startswith("json") else ""


def _notes(config: Json) -> Iterator[str]:
    if _transform(config) and not _reply_field(config):
        yield "transformResponse is no plain path, so it was left out. Check which field holds the reply."
    if left_out := [option for option in _LEFT_OUT if config.get(option)]:
        yield f"These options of promptfoo were left out: {', '.join(left_out)}."
