"""The text around what the user typed, which is either the page's template or the rest of their own message."""

import re

from probes.core.capture import signs
from probes.core.capture.layout import Escape, Field, Layout, Text
from probes.core.errors import Invalid
from probes.core.text import excerpt, visible

_TEMPLATE_MARK = re.compile(r'[\n:\[\]{}<>|#"=]')
_SHOWN = 200  # characters on each side of the prompt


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
