"""Pasted shell text, for bash or for cmd, as commands, words and variables. Nothing is run.

`shlex` knows neither `$(…)` nor `$'…'`, and pasted curl commands have both. A variable that the text itself sets is
filled in; any other stays as it was typed, behind the mark UNSET, until `Variables` settles it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from probes.core.capture.formats import windows
from probes.core.config import limits
from probes.core.errors import Invalid

SUBSTITUTED = "$(…)"
UNSET = "\0"
_FILL_IN = re.compile(r"<[\w .'-]{1,60}>")  # as in client_secret=<your secret>
_DEEPEST = 20
_MOST_STEPS = 100_000
_MOST_COMMANDS = 500
_CAPTURE_ALLOWANCE = 10  # "Copy all as cURL" gives this many times as much as an import may hold
_CHARACTERS_IN_A_STEP = 100
_CONTINUATION = re.compile(r"\\[ \t]*\n|(?<=\s)[\^`][ \t]*\n")  # sh, then cmd and PowerShell
_VARIABLE = re.compile(r"\$(?:(?:[Ee]nv:)?([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_IF_SET = re.compile(r"\$\{\w++:\+([^{}\n]*+)\}")  # as in ${KEY:+-H "api-key: $KEY"}
_SETS_VARIABLE = re.compile(r"[ \t]*+(?:[$%] ++)?(?:export ++)?[A-Za-z_]\w*+=", re.ASCII)
_CURL = r"[ \t]*+(?:[\w./]{0,80}/)?curl(?:\.exe)?[ \t]++(?=[-\"'“‘^\\`$%<]|[\w.-]{1,255}[.:/][\w/])"
_CAPTURED_CURL = re.compile(rf'"?(?:\$\(|`){_CURL}')
# curl where a command can start: after a prompt, a label or an operator, but not in the middle of a sentence.
_CURL_COMMAND = re.compile(rf"(?:^|(?<=[:$%>|;&!])|(?<=\bsudo )|(?<=\btime )|(?<=\bif )){_CURL}")
_PLAIN = re.compile(r"[^\s\\'\"`$;|&)^<>]+")
_QUOTED = re.compile(r'[^"\\`$]+')
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_ESCAPE = re.compile(
    r"(?P<bytes>(?:\\x[0-9a-fA-F]{1,2}|\\[0-3]?[0-7]{1,2})++)|(?P<units>(?:\\u[0-9a-fA-F]{4})++)"
    r"|\\U(?P<point>00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|\\(?P<letter>.)",
    re.DOTALL,
)
_ESCAPES = dict(zip("ntrabefv\\'\"?", "\n\t\r\a\b\x1b\f\v\\'\"?", strict=True))
_CMD_NAME = re.compile(r"%[A-Z_]{3}[A-Z0-9_]*%")  # other text between two % is likelier to be URL-encoded
_STRAY_OPTION = re.compile(r"""\s*+(?:-[HXbdFu]|--header|--json|--data[\w-]*+) ++(?:[$^]?["']|POST)""")
_CURLY = re.compile(r"(?:\s-[\w-]{1,20}[ =]|curl |\w=)[“‘]")
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")

# For the variables that are left open.
_OPEN = re.compile(rf"{UNSET}\$(?:(?:[Ee]nv:)?(\w++)|\{{(\w++)\}})|{re.escape(SUBSTITUTED)}", re.ASCII)
_WORDS = r"(?:key|token|secret|pass|password|passwd|pwd|auth|authorization|cookies?|jwt|credentials?|client_?id)"
_CREDENTIAL_NAME = re.compile(rf"{_WORDS}$", re.IGNORECASE)
_CREDENTIAL_FIELD = re.compile(rf'{_WORDS}(?:=|"\s*:\s*")[^\s"&]*$', re.IGNORECASE)
_ORIGIN = re.compile(r"(?:\w++://)?[^/?]*+")
_LOOK_BACK = 80
_LONGEST_NAME = 60
_MOST_USES = 1_000


@dataclass(frozen=True)
class Paste:
    commands: list[list[str]]
    unused_variables: dict[str, str]  # those that it sets, and no command reads
    runs_curl: bool  # for its own sake, and not only to give a variable its value
    computed: dict[str, list[list[str]]]  # for each variable that is set by $(…), the commands in it


def read_paste(text: str, *, for_capture: bool = False) -> Paste:
    """Read the lines that run curl or set a variable, and pass over the prose and the output around them.

    A capture may be longer, and in it every variable whose value is not known stays behind the mark UNSET.
    """
    parser = _Parser(_IF_SET.sub(r"\1", text), for_capture=for_capture)
    parser.run_paste()
    unused = {name: value for name, value in parser.variables.items() if name not in parser.used}
    return Paste(parser.commands, unused, parser.runs_curl, parser.computed)


def straightened(text: str) -> str:
    """Undo the curly quotes that word processors and chat programs put around a command's arguments."""
    return text.translate(_STRAIGHT) if _CURLY.search(text) else text


def first_curl(text: str) -> int | None:
    """Return where the first curl command starts."""
    at = 0
    for line in text.split("\n"):
        if (start := _curl_start(line)) is not None:
            return at + start
        at += len(line) + 1
    return None


def may_run_curl(text: str) -> bool:
    """A quick look, which spares a file without commands from being read as shell code."""
    lines = (line for line in text.split("\n") if "curl" in line and not _SETS_VARIABLE.match(line))
    return bool(_CAPTURED_CURL.search(text)) or any(_curl_start(line) is not None for line in lines)


def _curl_start(line: str) -> int | None:
    if "curl" not in line or line.lstrip().startswith("#"):
        return None
    starts = [found.start() for pattern in (_CAPTURED_CURL, _CURL_COMMAND) if (found := pattern.search(line))]
    return min(starts, default=None)


class _Parser:
    def __init__(self, text: str, *, for_capture: bool = False) -> None:
        self.text, self.at = text.replace("\r\n", "\n").replace("\r", "\n"), 0
        self.commands: list[list[str]] = []
        self.variables: dict[str, str] = {}
        self.used: set[str] = set()
        self.runs_curl = False
        self.computed: dict[str, list[list[str]]] = {}
        self._last_substitution: list[list[str]] = []
        self._for_capture = for_capture
        self._allowance = _CAPTURE_ALLOWANCE if for_capture else 1
        self._steps = 0
        self._room = limits.IMPORT_BYTES  # for what variables expand to, which can double with each line

    def run_paste(self) -> None:
        while self.at < len(self.text):
            end = self._line_end()
            self._step(1 + (end - self.at) // _CHARACTERS_IN_A_STEP)
            line = self.text[self.at : end]
            if _SETS_VARIABLE.match(line):
                self.run(closer="\n", depth=0)
            elif assignment := windows.assignment(line):
                self.variables[assignment[0]] = assignment[1]
                self.at = end + 1
            elif self._for_capture and self.runs_curl and _STRAY_OPTION.match(line):
                raise self._refusal(self.at, "an option stands alone. End the line above it with \\ (^ for cmd)")
            elif (start := _curl_start(line)) is None:
                self.at = end + 1
            else:
                self.at += start
                self._run_curl()

    def _run_curl(self) -> None:
        self.runs_curl = True
        if windows.is_for_cmd(self.text, self.at):
            words, self.at = windows.command(self.text, self.at, self._value_of, self._step)
            self._end(words)
        else:
            self.run(closer="\n", depth=0)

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
                self.at = self._line_end()
            else:
                words.append(self._word(closer, depth))
        if closer.strip():
            raise self._refusal(began, f"a {closer} is missing")
        self._end(words)

    def _end(self, words: list[str]) -> None:
        start = 0
        for word in words:
            if assignment := _ASSIGNMENT.fullmatch(word):
                self.variables[assignment[1]] = assignment[2]
                if SUBSTITUTED in assignment[2]:
                    self.computed[assignment[1]] = self._last_substitution
            elif word not in ("export", "$", "%", "if", "!"):
                break
            start += 1
        if words[start:]:
            self.commands.append(words[start:])
        if len(self.commands) > (most := _MOST_COMMANDS * self._allowance):
            raise self._refusal(self.at, f"there are more than {most:,} commands")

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
                earlier = len(self.commands)
                self.run(closer, depth + 1)
                self._last_substitution = self.commands[earlier:]
                return SUBSTITUTED
        if found := self._take(_VARIABLE):
            return self._value_of(found[1] or found[2], UNSET + found[0])
        self.at += 1
        return self.text[self.at - 1]

    def _value_of(self, name: str, unset: str) -> str:
        self.used.add(name)
        value = self.variables.get(name, unset)
        if self._for_capture and (SUBSTITUTED in value or (value == unset and _CMD_NAME.fullmatch(unset))):
            value = f"{UNSET}${{{name}}}"
        self._room -= len(value)
        if self._room < 0:
            raise self._refusal(self.at, "the variables expand to too much text")
        return value

    def _line_end(self) -> int:
        end = self.text.find("\n", self.at)
        return end if end >= 0 else len(self.text)

    def _step(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS * self._allowance:
            raise self._refusal(self.at, "the text has become too long. Paste only the commands that matter")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._step()
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _refusal(self, at: int, problem: str) -> Invalid:
        line = self.text.count("\n", 0, at) + 1
        return Invalid(f"The commands cannot be read: on line {line}, {problem}.")


def _unescaped(escape: re.Match[str]) -> str:
    if escape["letter"]:
        return _ESCAPES.get(escape["letter"], escape[0])
    if escape["point"]:
        return chr(int(escape["point"], 16))
    if escape["units"]:  # Firefox and Safari write an emoji as the two halves of a surrogate pair
        return bytes.fromhex(escape["units"].replace("\\u", "")).decode("utf-16-be", "replace")
    codes = bytes(int(code[1:], 16) if code[0] == "x" else int(code, 8) for code in escape["bytes"].split("\\")[1:])
    try:
        return codes.decode()
    except UnicodeDecodeError:  # Burp writes é as its two bytes, and Firefox and Safari write it as \xe9
        return codes.decode("latin-1")


class Variables:
    """Settles the variables that a pasted command uses and does not set.

    One that holds a credential, or an earlier request's answer, stays in the request as `$NAME`. Any other is refused.
    """

    def __init__(self, answers: Collection[str], computed: Collection[str]) -> None:
        """`answers` are filled from a request's answer, and `computed` by any command."""
        self._answers, self._computed = answers, computed
        self._credentials: dict[str, None] = {}
        self._uses = 0

    @property
    def notes(self) -> list[str]:
        if not self._credentials:
            return []
        names = ", ".join(list(self._credentials)[:10])
        return [f"The text does not hold the value of {names}. Enter it as a secret."]

    def in_url(self, url: str) -> str:
        origin = _ORIGIN.match(url)
        end = origin.end() if origin else 0
        user, at, host = url[:end].rpartition("@")
        if found := _OPEN.search(host):
            raise self._refusal(found, "URL")
        return self.in_credential(user) + at + host + self.in_text(url[end:], "URL")

    def in_header(self, name: str, value: str) -> tuple[str, str]:
        if found := _OPEN.search(name):
            raise self._refusal(found, "headers")
        return name, self.in_credential(value) if _CREDENTIAL_NAME.search(name) else self.in_text(value, "headers")

    def in_credential(self, text: str) -> str:
        return _OPEN.sub(self._kept, text)

    def in_text(self, text: str, place: str) -> str:
        def settled(found: re.Match[str]) -> str:
            name = _name(found)
            before = text[max(found.start() - _LOOK_BACK, 0) : found.start()]
            if name in self._answers or _CREDENTIAL_NAME.search(name) or _CREDENTIAL_FIELD.search(before):
                return self._kept(found)
            raise self._refusal(found, place)

        return _OPEN.sub(settled, text)

    def _kept(self, found: re.Match[str]) -> str:
        self._uses += 1
        if self._uses > _MOST_USES:
            raise Invalid(f"The text uses variables that it does not set more than {_MOST_USES:,} times.")
        name = _name(found) or "TOKEN"
        if name not in self._answers and _can_be_shown(found):
            self._credentials[f"${name}" if _name(found) else SUBSTITUTED] = None
        return f"${name}"

    def _refusal(self, found: re.Match[str], place: str) -> Invalid:
        name = _name(found)
        if not name:
            problem = "another command's output, and no command is run here"
        elif not _can_be_shown(found):
            return Invalid(f"A $ in the request's {place} starts a variable. If it is text, use single quotes.")
        elif name in self._computed:
            problem = f"${name}, which another command works out, and no command is run here"
        else:
            problem = f"${name}, which the text does not set"
        return Invalid(f"The command takes part of its {place} from {problem}. Put the value in its place.")


def _name(found: re.Match[str]) -> str:
    return found[1] or found[2] or ""


def _can_be_shown(found: re.Match[str]) -> bool:
    """What follows a $ in the middle of a word may be the rest of a password."""
    before = found.string[max(found.start() - 1, 0) : found.start()]
    return len(_name(found)) <= _LONGEST_NAME and (bool(found[2]) or before in ("", *" \"'=:/"))
