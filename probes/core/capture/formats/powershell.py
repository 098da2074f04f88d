"""Invoke-WebRequest and Invoke-RestMethod, as Chrome, Edge, Firefox and Postman copy them. Nothing is run.

As in `shell`, a variable whose value is not known stays behind the mark UNSET.
"""

import json
import re
from urllib.parse import urlencode

from probes.core.capture.formats import captured
from probes.core.capture.formats.captured import Capture, Request
from probes.core.capture.formats.shell import SUBSTITUTED, UNSET, Variables
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

Value = str | float | bool | None | list["Value"] | dict[str, "Value"]
Call = dict[str, Value]  # by the parameters' names in lower case

# Strings, hash tables and lists.
_NAME = r"(?:env:)?(\w++)"
_GAP = re.compile(r"(?:[ \t\xa0]++|`[ \t]*+\n)*+")
_LINE_GAP = re.compile(r"(?:[\s;,]++|`[ \t]*+\n|#[^\n]*+)*+")
_VARIABLE = re.compile(rf"\$(?:{_NAME}|\{{{_NAME}\}})", re.IGNORECASE | re.ASCII)
_PROPERTIES = re.compile(r"(?:\.\w++|\[\d++\])++")
_INSERTED = re.compile(rf"\$\(\${_NAME}((?:\.\w++|\[\d++\])*+)\)", re.IGNORECASE | re.ASCII)
_CHARACTER = re.compile(r"\$\(\[char\] ?(0x[0-9a-f]{1,4}|[1-9][0-9]{0,4}|0)\)", re.IGNORECASE)
_PLAIN = re.compile(r'[^`$"\n]++')
_SINGLE_QUOTED = re.compile(r"'((?:[^']++|'')*+)'")
_LITERAL_BLOCK = re.compile(r"@'[ \t]*+\n(.*?)\n'@", re.DOTALL)
_BLOCK_START = re.compile(r'@"[ \t]*+\n')
_TABLE_START = re.compile(r"(?:\[(?:ordered|pscustomobject)\] *+)?@\{", re.IGNORECASE)
_BYTES_START = re.compile(r"\[(?:System\.)?Text\.Encoding\]::UTF8\.GetBytes(?=\()", re.IGNORECASE)
_TO_JSON = re.compile(r"[ \t]*+\|\s*+ConvertTo-Json(?: ++-Compress| ++-Depth ++\d++)*+", re.IGNORECASE)
_PLUS = re.compile(r"[ \t]*+\+\s*+")
_EQUALS = re.compile(r"[ \t]*+=\s*+")
_KEY = re.compile(r"[\w-]++")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?(?![\w.:])")
_WORD = re.compile(r"""[^\s;|,(){}"'`$@\[][^\s;|,(){}`]*+""")
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_ESCAPES = dict(zip("ntrabefv", "\n\t\r\a\b\x1b\f\v", strict=True))
_DEEPEST = 20
_MOST_STEPS = 1_000_000

# Statements, and the parameters of a call.
_FLAGS = re.IGNORECASE | re.ASCII
_CMDLET = rf"(?:\${_NAME} *+= *+)?\(?(?:Invoke-WebRequest|Invoke-RestMethod|iwr|irm)(?= ++[-\"'$`@]| ++https?:)"
_PROMPT = r"(?:PS[^>\n]{0,200}> *+)?"
START = re.compile(rf"^[ \t]*+{_PROMPT}(?:{_CMDLET}|\$\w++ *+= *+New-Object )", _FLAGS | re.MULTILINE)
_BETWEEN = re.compile(rf"(?:[\s;]++|#[^\n]*+)*+{_PROMPT}", _FLAGS)
_CALL = re.compile(_CMDLET, _FLAGS)
_NEW_OBJECT = re.compile(r"\$(\w++) *+= *+(?:New-Object |\[[\w.]++\]::new\()[^\n;]*+", _FLAGS)
_USER_AGENT = re.compile(r"\$(\w++)\.UserAgent *+= *+", _FLAGS)
_COOKIE = re.compile(r"\$(\w++)\.Cookies\.Add\(\(New-Object (?:System\.)?Net\.Cookie\(", _FLAGS)
_ADD = re.compile(r"\$(\w++)\.Add\(", _FLAGS)
_ASSIGNMENT = re.compile(rf"\${_NAME} *+= *+", _FLAGS)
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


class _Reader:
    """Reads values: strings, hash tables and lists."""

    def __init__(self, text: str) -> None:
        self.text, self.at = text.replace("\r\n", "\n").replace("\r", "\n"), 0
        self.variables: dict[str, Value] = {}  # by their names in lower case
        self.answers: set[str] = set()  # the variables that hold a response or a part of one, in lower case too
        self.answer_names: set[str] = set()  # what stands for those in a request
        self._steps = 0
        self._room = limits.COMMAND_BYTES  # for what variables expand to, which can double with each line

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise self.refusal("the text has become too long. Paste only the commands that matter")
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        if found:
            self.at += len(expected)
        return found

    def refusal(self, problem: str, at: int | None = None) -> Invalid:
        line = self.text.count("\n", 0, self.at if at is None else at) + 1
        return Invalid(f"The PowerShell cannot be read: on line {line}, {problem}.")

    def expression(self, depth: int = 0) -> Value:
        value = self.value(depth)
        parts = [value]
        while self.take(_PLUS):
            parts.append(self.value(depth))
        if len(parts) > 1:
            value = "".join(map(self.as_text, parts))
        if self.take(_TO_JSON):
            return self.spend(json.dumps(value, ensure_ascii=False).replace("\\u0000$", f"{UNSET}$"))
        return value

    def value(self, depth: int = 0) -> Value:
        if depth > _DEEPEST:
            raise self.refusal("the values are nested too deeply")
        if self.skip('"'):
            return self._expanded('"')
        if self.take(_BLOCK_START):
            return self._expanded('\n"@')
        if found := self.take(_LITERAL_BLOCK):
            return found[1]
        if found := self.take(_SINGLE_QUOTED):
            return found[1].replace("''", "'")
        if self.take(_TABLE_START):
            return self._table(depth + 1)
        if self.skip("@("):
            return self.items(depth + 1)
        self.take(_BYTES_START)
        if self.skip("("):
            items = self.items(depth + 1)
            return items[0] if len(items) == 1 else SUBSTITUTED
        if found := self.take(_VARIABLE):
            properties = self.take(_PROPERTIES)
            return self._value_of(found[1] or found[2], properties[0] if properties else "")
        if found := self.take(_NUMBER):
            return float(found[0]) if "." in found[0] else int(found[0])
        if found := self.take(_WORD):
            return found[0]
        raise self.refusal("a ' is never closed" if self.skip("'") else "a value is missing or is not a plain one")

    def items(self, depth: int = 0) -> list[Value]:
        """Read up to the closing parenthesis."""
        items = []
        while self.take(_LINE_GAP) and not self.skip(")"):
            items.append(self.expression(depth))
        return items

    def as_text(self, value: Value) -> str:
        if isinstance(value, dict | list):
            raise self.refusal("a hash table or a list stands where text is needed")
        return "" if value is None else str(value)

    def _table(self, depth: int) -> dict[str, Value]:
        table = {}
        while self.take(_LINE_GAP) and not self.skip("}"):
            key = found[0] if (found := self.take(_KEY)) else self.as_text(self.value(depth))
            if not self.take(_EQUALS):
                raise self.refusal("an entry of a hash table has no =")
            table[key] = self.expression(depth)
        return table

    def _expanded(self, closer: str) -> str:
        began, pieces = self.at, []
        while True:
            if found := self.take(_PLAIN):
                pieces.append(found[0])
            elif closer == '"' and self.skip('""'):
                pieces.append('"')
            elif self.skip(closer):
                return "".join(pieces)
            elif self.at >= len(self.text):
                raise self.refusal('a " is never closed', began)
            else:
                pieces.append(self._special())

    def _special(self) -> str:
        if self.skip("`"):
            letter = self.text[self.at : self.at + 1]
            self.at += 1
            return _ESCAPES.get(letter, letter)
        if found := self.take(_CHARACTER):
            return chr(int(found[1], 0))
        if found := self.take(_INSERTED):
            return self.as_text(self._value_of(found[1], found[2]))
        if found := self.take(_VARIABLE):
            return self.as_text(self._value_of(found[1] or found[2], ""))
        if self.skip("$("):
            self.items(_DEEPEST)
            return SUBSTITUTED
        self.at += 1
        return self.text[self.at - 1]

    def _value_of(self, name: str, properties: str) -> Value:
        key = name.lower()
        if key in _CONSTANTS:
            return _CONSTANTS[key]
        if key in self.variables and not properties:
            self.spend(json.dumps(self.variables[key]))
            return self.variables[key]
        shown = re.findall(r"\w+", name + properties, re.ASCII)[-1]
        if key in self.answers:
            self.answer_names.add(shown)
        return f"{UNSET}${shown}"

    def spend(self, text: str) -> str:
        self._room -= len(text)
        if self._room < 0:
            raise self.refusal("the variables expand to too much text")
        return text


class _Script(_Reader):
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
        if len(table) == captured.MOST_HEADERS:
            raise self.refusal(f"there are more than {captured.MOST_HEADERS} headers")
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
        while self.take(_GAP) and not self.take(_CALL_END):
            if found := self.take(_PARAMETER):
                name = found[1].lower()
                self.take(_GAP)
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
        if value and (name == "Cookie" or not captured.has_header(headers, name)):
            headers.append((name, value))
    if body and not captured.has_header(headers, "Content-Type"):
        headers.append(("Content-Type", implied))
    return captured.request(method, url, [variables.in_header(name, value) for name, value in headers], body)


def _body(call: Call, variables: Variables) -> tuple[str, str]:
    """Return the content type that PowerShell implies, and the body."""
    body = call.get("form", call.get("body"))
    if not isinstance(body, dict):
        return captured.FORM, variables.in_text(_text(body), "body")
    fields = [
        (name, variables.in_text(f"{name}={value}", "body").removeprefix(f"{name}="))
        for name, value in _fields(body, "Body")
    ]
    if "form" in call:
        return captured.multipart(fields)
    return captured.FORM, urlencode(fields, safe="$", errors="replace")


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
