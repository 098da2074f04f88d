"""Finding what the user typed in a text, whatever its letter case, spaces and quotation marks."""

import re
import unicodedata
from dataclasses import dataclass

# A character may have been escaped for the text around it, or changed by a keyboard that makes quotes curly.
_APOSTROPHE = r"(?:['’‘]|&apos;|&#0?39;|&#x27;)"
_QUOTE = r'(?:\\?"|[“”]|&quot;)'
_SPELLINGS = dict.fromkeys("'’‘", _APOSTROPHE) | dict.fromkeys('"“”', _QUOTE)
_SPELLINGS |= {"&": "&(?:amp;)?", "<": "(?:<|&lt;)", ">": "(?:>|&gt;)", "\\": r"\\{1,2}+"}
_SPACE = r"(?:\s|\\[nrt])++"


@dataclass(frozen=True)
class Typed:
    pattern: re.Pattern[str]
    is_set: bool
    is_distinctive: bool  # too long to stand in a request by chance

    @classmethod
    def of(cls, prompt: str) -> "Typed":
        words = unicodedata.normalize("NFC", prompt).split()
        source = _SPACE.join("".join(map(_spellings, word)) for word in words) or "(?!)"
        # Scripts without spaces between words have no word boundary to respect.
        pattern = re.compile(rf"(?:(?<![a-z0-9])|(?<=\\n)){source}(?![a-z0-9])", re.IGNORECASE)
        return cls(pattern, is_set=bool(words), is_distinctive=len(words) >= 3)

    def is_all_of(self, text: str) -> bool:
        return bool(self.pattern.fullmatch(text.strip()))

    def places_in(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in self.pattern.finditer(text)]


def _spellings(character: str) -> str:
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character.isascii():
        return re.escape(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escaped = "".join(rf"\\u{unit}" for unit in units)
    return f"(?:{re.escape(character)}|{re.escape(unicodedata.normalize('NFD', character))}|{escaped})"


NOTHING = Typed.of("")
