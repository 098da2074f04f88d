"""Hiding the secrets in pasted text, so that a refused paste can be given back.

The text may be in no format that can be read, so secrets are found by their looks, and too much is hidden rather than
too little. Each search goes on from the end of what it last found, which keeps the time linear.
"""

import itertools
import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

_MARK = re.compile(r"\[secret-[0-9]{1,9}\]")
_FLAGS = re.IGNORECASE | re.ASCII
_QUOTE = r"""[\\^`]{0,8}+["'“”‘’]"""  # with the escapes of JSON, bash, cmd and PowerShell
_NAME = (
    r"(?:secrets?|passw(?:or)?d|pass(?:phrase|code)?|pwd|token|keys?|auth(?:orization|entication)?|cookie|jwt|bearer"
    r"|signature|credentials?|assertion|(?<!\$)session|sessid|[cx]srf|(?<![a-z])(?:sig|sid|pin|otp)|(?<=[?&])code)"
    r"(?:[_-]?(?:id|value|v?[0-9]))?"
)
_VALUE_FIELD = rf"{_QUOTE}value{_QUOTE}\s*+:\s*+"

# Each of these ends where a secret starts.
_FIELD = re.compile(rf"{_NAME}(?P<quoted>{_QUOTE})?[ \t]*+(?P<sign>[:=])[ \t]*+(?:\[?\s*+(?=\$?{_QUOTE}))?", _FLAGS)
_BEFORE_WORD = re.compile(
    r"(?<!\S)(?:(?-i:-[sSLkivfG]{0,6}+[uUb])[ \t]*+|--(?:proxy-)?user[ \t=]++|ConvertTo-SecureString +(?:-String +)?"
    rf"|--?+(?!websession|key\b)[\w-]{{0,30}}{_NAME}[ \t]++)(?:[\\^`]\r?\n\s*+)?"
    rf"|\bsetx +\w{{0,60}}{_NAME} ++"
    rf"|\b(?:Bearer|(?-i:Basic)) ++(?=[\w.~+/=-]{{8}})"
    rf"""|Net\.Cookie(?:\]::new)?\(\s*+["'][^"'\n]{{0,200}}+["']\s*+,\s*+"""
    rf"|{_NAME}{_QUOTE}\s*+,\s*+{_VALUE_FIELD}"
    rf"""|\(["'][\w-]{{0,60}}{_NAME}["']\s*+,\s*+""",
    _FLAGS,
)
_COOKIE_LIST = re.compile(r'"cookies"\s*+:\s*+\[((?:[^"\]]++|"(?:[^"\\]++|\\.)*+"?)*+)', re.DOTALL)
_COOKIE_VALUE = re.compile(r'"value"\s*+:\s*+"((?:[^"\\]++|\\.)*+)')

# In each of these the first group is the secret.
_WHOLE = (
    re.compile(r"-----BEGIN [A-Z ]{0,30}KEY[A-Z ]{0,10}-----\s*+((?:[^-]++|-(?!----END))*+)"),
    re.compile(r"(?<![\w-])(eyJ[\w-]{8,}+(?:\.[\w-]*+){1,4})", re.ASCII),
    re.compile(r"(?<![\w-])((?:sk|pk|rk|hf|gh[pousr]|glpat|xox[a-z])[_-][\w-]{8,}+|A[KS]IA[A-Z0-9]{12,}+)", re.ASCII),
    re.compile(r"""(?:://|(?<!\S)(?:-x|--proxy)[ =]\^?["']?(?!\w{1,9}://))([^\s/"']{1,1000})@"""),
    re.compile(r"""://([^\s/:"']{0,200}+:(?![0-9]{1,5}/)[^\s@"']{1,200}+)@"""),  # a password with a bare / in it
    re.compile(r"""(?<!\S)(?:-E|--cert)[ =]\^?["']?(?:[A-Za-z]:[\\/])?+[^\s:]{1,300}+:([^\s"']++)"""),
    re.compile(rf"{_NAME}{_QUOTE}(?:\r?\n|(?:[\\`]r)?[\\`]n){{2}}((?:(?![\\`][rn])[^\r\n])++)", _FLAGS),  # multipart
    re.compile(rf"{_NAME}>([^<>\n]++)(?=</)", _FLAGS),
    re.compile(rf"{_NAME}(?:%22)?%3[AD](?:%22)?((?:(?!%2[26])[\w.~%+-])++)", _FLAGS),  # in URL-encoded text
)
_OPENER = re.compile(rf"\$?({_QUOTE})")
_CLOSERS = {"“": "”", "‘": "’"}
_ESCAPE_OR_QUOTE = re.compile(r"""[\\^`]++["'“”‘’]?|["'“”‘’\n]""")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token) ++", _FLAGS)
_NEXT_FIELD = r"\^?&[\w.%\[\]-]{1,60}+="
_WORD = re.compile(rf"""(?:(?!{_NEXT_FIELD}|{_QUOTE}(?![^\s,;)}}]))\S)*+""")
_LINE = re.compile(r"[^\r\n]*+")
_LITERAL = re.compile(r"(?:true|false|null)\b|[{\[]", re.ASCII)
_NUMBER = re.compile(r"[^\s,}]*+")
_IN_FORM = re.compile(rf"{_NEXT_FIELD}|{_ESCAPE_OR_QUOTE.pattern}")
_NAME_START = re.compile(rf"({_QUOTE})[\w-]*+\Z")
_RUN = re.compile(r"[\w+/-]{8,}+=*+", re.ASCII)
_SEGMENT = re.compile(r"[^/]++")
_CHANGE = re.compile(r"[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{32}|[0-9a-f]{8}-[0-9a-f]{4}-")
_SHORTEST_RANDOM = 16
_LONGEST_NAME = 80


def hide(text: str) -> tuple[str, dict[str, str]]:
    """Return the text with a mark such as `[secret-1]` in the place of each secret, and each mark's value."""
    spans = [span for find in _FINDERS for span in find(text)]
    known = {text[start:end] for start, end in spans}
    spans += [run.span() for run in _RUN.finditer(text) if run[0] in known]
    taken = set(_MARK.findall(text))
    free = (mark for number in itertools.count(1) if (mark := f"[secret-{number}]") not in taken)
    marks: dict[str, str] = {}
    pieces, at = [], 0
    for start, end in _merged(spans):
        secret = text[start:end]
        if secret.strip() and not _MARK.fullmatch(secret):
            if secret not in marks:
                marks[secret] = next(free)
            pieces += [text[at:start], marks[secret]]
            at = end
    return "".join([*pieces, text[at:]]), {mark: secret for secret, mark in marks.items()}


def restore(text: str, values: dict[str, str]) -> str:
    """A mark that has no value stays."""
    return _MARK.sub(lambda mark: values.get(mark[0], mark[0]), text)


def has_marks(text: str) -> bool:
    return bool(_MARK.search(text))


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _fields(text: str) -> Iterator[Span]:
    """Headers, variables, JSON fields, and the fields of forms and queries."""
    at = 0
    while field := _FIELD.search(text, at):
        start, at = _field_value(text, field)
        scheme = _SCHEME.match(text, start, at)
        yield scheme.end() if scheme else start, at


def _field_value(text: str, field: re.Match[str]) -> Span:
    start = field.end()
    around = _NAME_START.search(text, max(field.start() - _LONGEST_NAME, 0), field.start())
    if around and not field["quoted"]:  # as in -H 'api-key: …'
        return start, _closing(text, start, around[1], ends_word=True, in_form=field["sign"] == "=")
    if opener := _OPENER.match(text, start):
        return opener.end(), _closing(text, opener.end(), opener[1])
    if field["quoted"]:
        return start, start if _LITERAL.match(text, start) else _end(_NUMBER, text, start)
    return start, _end(_LINE if field["sign"] == ":" else _WORD, text, start)


def _arguments(text: str) -> Iterator[Span]:
    at = 0
    while before := _BEFORE_WORD.search(text, at):
        if opener := _OPENER.match(text, before.end()):
            start, at = opener.end(), _closing(text, opener.end(), opener[1])
        else:
            start, at = before.end(), _end(_WORD, text, before.end())
        scheme = _SCHEME.match(text, start, at)
        yield scheme.end() if scheme else start, at


def _closing(text: str, start: int, opener: str, *, ends_word: bool = False, in_form: bool = False) -> int:
    """Return where the quote that `opener` began closes, or the line ends."""
    closer = _CLOSERS.get(opener, opener)
    for found in (_IN_FORM if in_form else _ESCAPE_OR_QUOTE).finditer(text, start):
        if found[0] == "\n" or "&" in found[0]:
            return found.start()
        after = text[found.end() : found.end() + 1]
        escapes = found[0].removesuffix(closer)
        closes = found[0].endswith(closer) and not escapes.replace("\\\\", "").replace("``", "").replace("^", "")
        goes_on = ends_word or after in "\\\"'" or text.endswith(("\\'", "'\""), start, found.start())  # as in 'a'\''b'
        if closes and (after.isspace() or after in ("", *",;)}]") or not goes_on):
            return found.end() - len(closer)
    return len(text)


def _end(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _listed_cookies(text: str) -> Iterator[Span]:
    for cookies in _COOKIE_LIST.finditer(text):
        yield from (value.span(1) for value in _COOKIE_VALUE.finditer(text, *cookies.span(1)))


def _known_shapes(text: str) -> Iterator[Span]:
    return (found.span(1) for pattern in _WHOLE for found in pattern.finditer(text))


def _random_strings(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        is_path = text[run.start() - 1 : run.start()] in (".", ":") and "/" in run[0]
        for part in _SEGMENT.finditer(text, *run.span()) if is_path else [run]:
            if _looks_random(part[0]):
                yield part.span()


def _looks_random(word: str) -> bool:
    """Words and names seldom change between small letters, capitals and digits."""
    if len(word) < _SHORTEST_RANDOM:
        return False
    return bool(_UNBROKEN.search(word)) or len(_CHANGE.findall(word)) >= max(3, len(word) // 10)


_FINDERS: tuple[Callable[[str], Iterator[Span]], ...] = (
    _fields,
    _arguments,
    _listed_cookies,
    _known_shapes,
    _random_strings,
)
