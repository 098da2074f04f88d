"""Splitting pasted shell text into commands and words. Nothing is run.

`shlex` knows neither `$(…)` nor `$'…'`, and pasted curl commands have both. A variable that the text itself
sets is filled in; any other stays as it was typed, behind the mark UNSET.
"""

import re

from probes.core.config import limits
from probes.core.errors import Invalid

SUBSTITUTED = "$(…)"
UNSET = "\0"
_FILL_IN = re.compile(r"<[\w .'-]{1,60}>")  # as in client_secret=<your secret>
_DEEPEST = 20
_CONTINUATION = re.compile(r"\\[ \t]*\n|(?<=\s)[\^`][ \t]*\n")  # sh, then cmd and PowerShell
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_PLAIN = re.compile(r"[^\s\\'\"`$;|&)^<>]+")
_QUOTED = re.compile(r'[^"\\`$]+')
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)", re.DOTALL)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\", "'": "'", '"': '"'}


def commands(text: str) -> list[list[str]]:
    parser = _Parser(text.replace("\r\n", "\n").replace("\r", "\n"))
    parser.run(closer="", depth=0)
    return parser.commands


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0
        self.commands: list[list[str]] = []
        self._variables: dict[str, str] = {}
        self._room = limits.IMPORT_BYTES  # for what variables expand to, which can double with each line

    def run(self, closer: str, depth: int) -> None:
        began = self.at
        words: list[str] = []
        if depth > _DEEPEST:
            raise self._refusal(began, "the commands are nested too deeply")
        while self.at < len(self.text):
            character = self.text[self.at]
            if self._take(_CONTINUATION):
                continue
            if character == closer or character in "\n;|&)":
                self.at += 1
                self._end(words)
                if character == closer:
                    return
                words = []
            elif character.isspace():
                self.at += 1
            elif character == "#":
                self.at = end if (end := self.text.find("\n", self.at)) >= 0 else len(self.text)
            else:
                words.append(self._word(closer, depth))
        if closer:
            raise self._refusal(began, f"a {closer} is missing")
        self._end(words)

    def _end(self, words: list[str]) -> None:
        start = 0
        for word in words:
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._variables[assignment[1]] = assignment[2]
            elif word not in ("export", "$", "%", "if", "!"):
                break
            start += 1
        if words[start:]:
            self.commands.append(words[start:])

    def _word(self, closer: str, depth: int) -> str:
        pieces: list[str] = []
        while self.at < len(self.text):
            character = self.text[self.at]
            if character == closer or character.isspace() or character in ";|&)" or (character == ">" and pieces):
                break
            if self._take(_CONTINUATION):
                continue
            if found := self._take(_PLAIN) or self._take(_FILL_IN):
                pieces.append(found[0])
            elif found := self._take(_ANSI):
                pieces.append(_ESCAPE.sub(_unescaped, found[1]))
            elif character == "'":
                if (end := self.text.find("'", self.at + 1)) < 0:
                    raise self._refusal(self.at, "a ' is never closed")
                pieces.append(self.text[self.at + 1 : end])
                self.at = end + 1
            elif character == '"':
                pieces.append(self._double_quoted(depth))
            elif character == "\\":
                pieces.append(self.text[self.at + 1 : self.at + 2])
                self.at += 2
            else:
                pieces.append(self._expansion(depth))
        return "".join(pieces)

    def _double_quoted(self, depth: int) -> str:
        began, pieces = self.at, []
        self.at += 1
        while not self.text.startswith('"', self.at):
            if self.at >= len(self.text):
                raise self._refusal(began, 'a " is never closed')
            pair = self.text[self.at : self.at + 2]
            if found := self._take(_QUOTED):
                pieces.append(found[0])
            elif pair in ('\\"', "\\\\", "\\$", "\\`", "\\\n"):
                pieces.append(pair[1].strip("\n"))
                self.at += 2
            else:
                pieces.append(self._expansion(depth))
        self.at += 1
        return "".join(pieces)

    def _expansion(self, depth: int) -> str:
        """Take a substitution, a variable or, failing those, one character."""
        for opener, closer in (("$(", ")"), ("`", "`")):
            if self.text.startswith(opener, self.at):
                self.at += len(opener)
                self.run(closer, depth + 1)
                return SUBSTITUTED
        if found := self._take(_VARIABLE):
            value = self._variables.get(found[1] or found[2], UNSET + found[0])
            self._room -= len(value)
            if self._room < 0:
                raise self._refusal(self.at, "the variables expand to too much text")
            return value
        self.at += 1
        return self.text[self.at - 1]

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _refusal(self, at: int, problem: str) -> Invalid:
        line = self.text.count("\n", 0, at) + 1
        return Invalid(f"The commands cannot be read: on line {line}, {problem}.")


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])
