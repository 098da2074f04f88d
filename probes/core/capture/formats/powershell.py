"""Invoke-WebRequest and Invoke-RestMethod, as Chrome, Edge, Firefox and Postman copy them."""

import re
from urllib.parse import urlencode

from probes.core.capture.captured import Capture, Request
from probes.core.capture.formats import assembling
from probes.core.capture.formats.powershell_values import GAP, NAME, Reader, Value
from probes.core.capture.formats.shell import SUBSTITUTED, UNSET
from probes.core.capture.formats.variables import Variables
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

_FLAGS = re.IGNORECASE | re.ASCII
_CMDLET = rf"(?:\${NAME} *+= *+)?\(?(?:Invoke-WebRequest|Invoke-RestMethod|iwr|irm)(?= ++[-\"'$`@]| ++https?:)"
_PROMPT = r"(?:PS[^>\n]{0,200}> *+)?"
_START = re.compile(rf"^[ \t]*+{_PROMPT}(?:{_CMDLET}|\$\w++ *+= *+New-Object )", _FLAGS | re.MULTILINE)
_BETWEEN = re.compile(rf"(?:[\s;]++|#[^\n]*+)*+{_PROMPT}", _FLAGS)
_CALL = re.compile(_CMDLET, _FLAGS)
_NEW_OBJECT = re.compile(r"\$(\w++) *+= *+(?:New-Object |\[[\w.]++\]::new\()[^\n;]*+", _FLAGS)
_USER_AGENT = re.compile(r"\$(\w++)\.UserAgent *+= *+", _FLAGS)
_COOKIE = re.compile(r"\$(\w++)\.Cookies\.Add\(\(New-Object (?:System\.)?Net\.Cookie\(", _FLAGS)
_ADD = re.compile(r"\$(\w++)\.Add\(", _FLAGS)
_ASSIGNMENT = re.compile(rf"\${NAME} *+= *+", _FLAGS)
_STRAY_PARAMETER = re.compile(r"-(?:Method|Headers|Body|ContentType|WebSession|UserAgent) ", _FLAGS)
_CLOSERS = re.compile(r"\)*+")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_STATEMENT_END = re.compile(r"[ \t]*+(?=[\n;#]|\Z)")
_CALL_END = re.compile(r"(?=[\n;|)}#]|\Z)")
_PARAMETER = re.compile(r"-([A-Za-z]++)(:?)")
_SPLAT = re.compile(r"@(\w++)")
_SWITCH = re.compile(r"use(?!ragent)|skip|allow|disable|no|preserve|passthru|resume|verbose|debug|proxyuse")
_LEFT_OUT = ("Certificate", "CertificateThumbprint", "Credential", "ProxyCredential", "SkipCertificateCheck", "Token")
_MOST_CALLS = 5_000

Call = dict[str, Value]  # by the parameters' names in lower case


def start(text: str) -> int | None:
    found = _START.search(text)
    return found.start() if found else None


def read(text: str) -> Capture:
    script = _Script(text)
    script.read()
    calls = [call for call in script.calls if not str(call.get("uri")).startswith(("data:", "blob:", "chrome-"))]
    if not calls:
        raise Invalid("The PowerShell has no Invoke-WebRequest or Invoke-RestMethod. Copy it to its end.")
    variables = Variables(script.answer_names, ())
    requests = tuple(_request(call, variables) for call in calls)
    proxy = variables.in_url(next((_text(call["proxy"]) for call in calls if "proxy" in call), ""))
    notes = variables.notes
    if left_out := [f"-{name}" for name in _LEFT_OUT if any(name.lower() in call for call in calls)]:
        notes.append(f"These parameters were left out: {', '.join(left_out)}.")
    return Capture("PowerShell command", requests, tuple(notes), proxy=proxy)


class _Script(Reader):
    """A session is kept as a hash table of the headers that it adds. Other statements are passed over."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.calls: list[Call] = []

    def read(self) -> None:
        while self.take(_BETWEEN) and self.at < len(self.text):
            if found := self.take(_CALL):
                self._call(found[1])
            elif found := self.take(_NEW_OBJECT):
                self.variables[found[1].lower()] = {}
            elif found := self.take(_USER_AGENT):
                self._add(found[1], "User-Agent", self.as_text(self.expression()))
            elif found := self.take(_COOKIE):
                self._add(found[1], "Cookie", "=".join(self._pair()))
            elif found := self.take(_ADD):
                self._add(found[1], *self._pair())
            elif found := self.take(_ASSIGNMENT):
                self._assign(found[1].lower())
            elif self.take(_STRAY_PARAMETER):
                raise self.refusal("a parameter stands alone. End the line above it with `")
            else:
                self.take(_REST_OF_LINE)

    def _pair(self) -> tuple[str, str]:
        items = [*self.items(), "", ""]
        self.take(_CLOSERS)
        return self.as_text(items[0]), self.as_text(items[1])

    def _add(self, variable: str, name: str, value: str) -> None:
        table = self.variables.get(variable.lower())
        table = dict(table) if isinstance(table, dict) else {}  # an earlier call keeps what it was given
        if name == "Cookie" and name in table:
            value = self.spend(f"{table[name]}; {value}")
        if len(table) == assembling.MOST_HEADERS:
            raise self.refusal(f"there are more than {assembling.MOST_HEADERS} headers")
        self.variables[variable.lower()] = {**table, name: value}

    def _assign(self, name: str) -> None:
        is_computed = self.text[self.at : self.at + 1].isalpha() or self.text.startswith("[guid]", self.at)
        value = SUBSTITUTED if is_computed else self.expression()
        if value != SUBSTITUTED and self.take(_STATEMENT_END):
            self.variables[name] = value
        else:
            self.variables.pop(name, None)
            self.take(_REST_OF_LINE)

    def _call(self, result: str | None) -> None:
        call: Call = {}
        while self.take(GAP) and not self.take(_CALL_END):
            if found := self.take(_PARAMETER):
                name = found[1].lower()
                self.take(GAP)
                call[name] = True if _SWITCH.match(name) and not found[2] else self.value()
            elif (found := self.take(_SPLAT)) and isinstance(table := self.variables.get(found[1].lower()), dict):
                call |= {name.lower(): value for name, value in table.items()}
                self.spend(str(table))
            else:
                call.setdefault("uri", self.value())
        self.calls.append(call)
        if len(self.calls) > _MOST_CALLS:
            raise self.refusal(f"there are more than {_MOST_CALLS:,} commands")
        if result:
            self.answers.add(result.lower())
            self.variables.pop(result.lower(), None)


def _request(call: Call, variables: Variables) -> Request:
    if "infile" in call:
        name = visible(excerpt(_text(call["infile"]).replace(UNSET, "")))
        raise Invalid(f"The command reads its body from the file {name}, and no file is opened here. Use -Body.")
    if not call.get("uri"):
        raise Invalid("A PowerShell command has no -Uri. If it spans lines, each but the last must end with `.")
    url = variables.in_url(_text(call["uri"]))
    method = variables.in_text(_text(call.get("method") or call.get("custommethod") or "GET"), "method").upper()
    implied, body = _body(call, variables)
    if body and method == "GET" and isinstance(call.get("body"), dict):
        url, body = url + ("&" if "?" in url else "?") + body, ""
    headers = _fields(call.get("headers"), "Headers")
    named = [("User-Agent", _text(call.get("useragent"))), ("Content-Type", _text(call.get("contenttype")))]
    session = call.get("websession")
    for name, value in [*named, *_fields(session if isinstance(session, dict) else None, "WebSession")]:
        if value and (name == "Cookie" or not assembling.has(headers, name)):
            headers.append((name, value))
    if body and not assembling.has(headers, "Content-Type"):
        headers.append(("Content-Type", implied))
    return assembling.request(method, url, [variables.in_header(name, value) for name, value in headers], body)


def _body(call: Call, variables: Variables) -> tuple[str, str]:
    """Return the content type that PowerShell implies, and the body."""
    body = call.get("form", call.get("body"))
    if not isinstance(body, dict):
        return assembling.FORM, variables.in_text(_text(body), "body")
    fields = [
        (name, variables.in_text(f"{name}={value}", "body").removeprefix(f"{name}="))
        for name, value in _fields(body, "Body")
    ]
    if "form" in call:
        return assembling.multipart(fields)
    return assembling.FORM, urlencode(fields, safe="$", errors="replace")


def _fields(table: Value, parameter: str) -> list[tuple[str, str]]:
    if table is None:
        return []
    if not isinstance(table, dict):
        raise Invalid(f"The text does not hold the hash table that -{parameter} names. Paste the lines that set it.")
    return [(name, _text(value)) for name, value in table.items()]


def _text(value: Value) -> str:
    if isinstance(value, dict | list):
        raise Invalid("A PowerShell command has a hash table or a list where text is needed. Add | ConvertTo-Json.")
    return "" if value is None else str(value)
