"""Reading commands as Windows reads them: cmd takes out its carets, then the program splits what is left."""

import re
from collections.abc import Callable

from probes.core.errors import Invalid

_LOOK_AHEAD = 4096
_COMMAND = re.compile(r"(?:[^^\n]++|\^[ \t]*+\n\n?|\^.?)*+")
_SIGNS = re.compile(r"\s\^[ \t]*+\n|%[A-Z_]{3,}+%")
_CARET = r"\^[ \t]*+\n(?P<blank>\n?)|\^(?P<escaped>.?)"
_PIECE = re.compile(rf'{_CARET}|(?P<plain>"[^"\n]*+"?|[^"^|&>\n]++)')
_VARIABLE = re.compile(r"%([A-Za-z_]\w{2,}+)%")
_ARGUMENT_PIECE = re.compile(r'(?P<slashes>\\++)(?P<quote>"?)|"|\s++|[^\\"\s]++')
_FROM_BROWSER = re.compile(r'\s*+curl(?:\.exe)? (?:--url )?\^"')
_BROWSER_PIECE = re.compile(rf'{_CARET}|(?P<plain>"|[^"^|&>\n]++)')
_OPERATOR = re.compile(r"(?P<plain>[|&>])")
_BROWSER_ARGUMENT = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^\s"]++)++', re.DOTALL)
_BROWSER_ESCAPE = re.compile(r'\\([\\"$`])|"')
_ASSIGNMENTS = (
    re.compile(r'set +"(\w++)=(?P<exact>.*)"', re.IGNORECASE),
    re.compile(r"set +(\w++)=(?P<cmd>.*)", re.IGNORECASE),
    re.compile(r'setx +(\w++) +"(?P<exact>[^"]*+)"', re.IGNORECASE),
    re.compile(r'setx +(\w++) +(?P<cmd>[^"\s]++)', re.IGNORECASE),
    re.compile(r"\$env:(\w++) *= *'(?P<exact>[^']*+)';?", re.IGNORECASE),
    re.compile(r'\$env:(\w++) *= *"(?P<exact>[^"`]*+)";?', re.IGNORECASE),
)


def assignment(line: str) -> tuple[str, str] | None:
    """Return the name and the value that a line of cmd or PowerShell sets."""
    for pattern in _ASSIGNMENTS:
        if found := pattern.fullmatch(line.strip()):
            return found[1], re.sub(r"\^(.)", r"\1", found[2]) if found.lastgroup == "cmd" else found[2]
    return None


def is_for_cmd(text: str, start: int) -> bool:
    """Whether the command at `start` is written for cmd, in which ' quotes nothing."""
    found = _COMMAND.match(text, start, start + _LOOK_AHEAD)
    command = found[0] if found else ""
    return ' ^"' in command.partition(" '")[0] or (" '" not in command and bool(_SIGNS.search(command)))


def command(
    text: str, start: int, value_of: Callable[[str, str], str], step: Callable[[], None]
) -> tuple[list[str], int]:
    """Return the words of the command at `start`, and where it ends.

    `value_of` takes a variable's name and what stands for it if it is unset. `step` may refuse to go on.
    """
    from_browser = bool(_FROM_BROWSER.match(text, start))
    pieces, at = [], start
    quoted, slashes = False, 0
    # Some browsers leave a quote or an & without its caret, inside ^"…^".
    pattern = _BROWSER_PIECE if from_browser else _PIECE
    while piece := pattern.match(text, at) or (_OPERATOR.match(text, at) if from_browser and quoted else None):
        step()
        at = piece.end()
        if from_browser and quoted and piece.groupdict().get("escaped") == " ":
            raise Invalid(
                "Chrome's cmd form has put a space in place of a character that is not ASCII, so this is not the "
                'request that was sent. Use "Copy as cURL (bash)".'
            )
        if piece["plain"]:
            part = _VARIABLE.sub(lambda variable: value_of(variable[1], variable[0]), piece["plain"])
        else:
            part = piece["escaped"] or piece["blank"] or ""
        pieces.append(part)
        if part.startswith('"') and slashes % 2 == 0:
            quoted = not quoted
        before_slashes = part.rstrip("\\")
        slashes = len(part) - len(before_slashes) + (0 if before_slashes else slashes)
    line = "".join(pieces)
    return (_browser_arguments(line, step) if from_browser else _arguments(line, step)), at


def _browser_arguments(line: str, step: Callable[[], None]) -> list[str]:
    """Browsers double every backslash, which Windows undoes only before a quote. We want what the browser sent."""
    words = []
    for word in _BROWSER_ARGUMENT.finditer(line):
        step()
        words.append(_BROWSER_ESCAPE.sub(r"\1", word[0]))
    return words


def _arguments(line: str, step: Callable[[], None]) -> list[str]:
    """Split a command line by the rules of Microsoft's C runtime."""
    words: list[list[str]] = [[]]
    quoted, closed_at = False, -1
    for piece in _ARGUMENT_PIECE.finditer(line):
        step()
        if piece["quote"]:
            pairs, escapes_quote = divmod(len(piece["slashes"]), 2)
            words[-1].append("\\" * pairs)
            if escapes_quote:
                words[-1].append('"')
            else:
                quoted = not quoted
        elif piece[0] == '"':
            words[-1].append('"' if piece.start() == closed_at else "")  # within quotes, "" is one quote
            closed_at = piece.end() if quoted else -1
            quoted = not quoted
        elif piece[0].isspace() and not quoted:
            words.append([])
        else:
            words[-1].append(piece[0])
    return ["".join(word) for word in words if word]
