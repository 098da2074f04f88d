"""What the user typed into the chat, and the text that stands around it in a request.

It is found whatever its letter case, spaces and quotation marks. The text around it is either the page's template or
the rest of the user's own message.
"""

import re
import unicodedata
from dataclasses import dataclass

from probes.core.capture.request import signs
from probes.core.capture.request.layout import Escape, Field, Layout, Text
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

# A character may have been escaped for the text around it, or changed by a keyboard that makes quotes curly.
_APOSTROPHE = r"(?:['’‘]|&apos;|&#0?39;|&#x27;)"
_QUOTE = r'(?:\\?"|[“”]|&quot;)'
_SPELLINGS = dict.fromkeys("'’‘", _APOSTROPHE) | dict.fromkeys('"“”', _QUOTE)
_SPELLINGS |= {"&": "&(?:amp;)?", "<": "(?:<|&lt;)", ">": "(?:>|&gt;)", "\\": r"\\{1,2}+"}
_SPACE = r"(?:\s|\\[nrt])++"
_TEMPLATE_MARK = re.compile(r'[\n:\[\]{}<>|#"=]')
_SHOWN = 200  # characters on each side of the prompt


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


def whole_message(layout: Layout) -> str:
    """Return the plain sentences of which the typed text is only a part, if it fills no field by itself."""
    prompts = [field for field in layout.fields() if field.holds_prompt]
    if not prompts or not all(field.is_inside_text for field in prompts):
        return ""
    field = max(reversed(prompts), key=lambda each: signs.names_a_prompt(each.name))
    pieces = _pieces_with(layout, field)
    is_alone = all(isinstance(piece, str) or piece.holds_prompt for piece in pieces)
    has_marks = any(_TEMPLATE_MARK.search(piece) for piece in pieces if isinstance(piece, str))
    if not is_alone or has_marks or field.escape is not Escape.NONE or signs.names_a_credential(field.name):
        return ""
    return "".join(piece if isinstance(piece, str) else piece.text for piece in pieces)


def notes(layout: Layout, prompt: Field) -> list[str]:
    """Say what is sent around every prompt, or refuse where that would be the rest of a sentence."""
    if not prompt.is_inside_text:
        return []
    pieces = _pieces_with(layout, prompt)
    texts = [piece if isinstance(piece, str) else "…" for piece in pieces]  # another field may be a secret
    position = pieces.index(prompt)
    before, after = "".join(texts[:position]), "".join(texts[position + 1 :])
    if prompt.escape is not Escape.NONE:
        # The GraphQL or XML around the string is the request's own shape.
        before, after = re.split(r'[">]', before)[-1], re.split(r'["<]', after)[0]
    start = visible(before if len(before) <= _SHOWN else "…" + before[-_SHOWN:])
    end = visible(after if len(after) <= _SHOWN else after[:_SHOWN] + "…")
    if _is_inside_a_sentence(before, prompt.text, after):
        raise Invalid(
            f"What you typed is only a part of “{start}{visible(excerpt(prompt.text))}{end}”. "
            "Give the whole message, or the rest of it would be sent with every prompt."
        )
    if not (before + after).strip():
        return []
    return [f"{prompt.label} keeps its text around every prompt, and is sent as “{start}{{prompt}}{end}”."]


def _pieces_with(layout: Layout, field: Field) -> tuple[str | Field, ...]:
    return next((node.pieces for node in layout.nodes() if isinstance(node, Text) and field in node.pieces), (field,))


def _is_inside_a_sentence(before: str, typed: str, after: str) -> bool:
    starts_late = typed[:1].islower() and re.search(r"\w,? \Z", before[-3:])
    ends_early = typed[-1:].isalnum() and re.match(r",? [a-z]|[?!]", after)
    return bool(starts_late or ends_early)
