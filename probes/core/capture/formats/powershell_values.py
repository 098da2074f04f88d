"""Reading PowerShell's strings, hash tables and lists. Nothing is run.

As in `shell`, a variable whose value is not known stays behind the mark UNSET.
"""

import json
import re

from probes.core.capture.formats.shell import SUBSTITUTED, UNSET
from probes.core.config import limits
from probes.core.errors import Invalid

Value = str | float | bool | None | list["Value"] | dict[str, "Value"]

NAME = r"(?:env:)?(\w++)"
GAP = re.compile(r"(?:[ \t\xa0]++|`[ \t]*+\n)*+")
_LINE_GAP = re.compile(r"(?:[\s;,]++|`[ \t]*+\n|#[^\n]*+)*+")
_VARIABLE = re.compile(rf"\$(?:{NAME}|\{{{NAME}\}})", re.IGNORECASE | re.ASCII)
_PROPERTIES = re.compile(r"(?:\.\w++|\[\d++\])++")
_INSERTED = re.compile(rf"\$\(\${NAME}((?:\.\w++|\[\d++\])*+)\)", re.IGNORECASE | re.ASCII)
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


class Reader:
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
