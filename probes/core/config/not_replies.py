"""The texts that an app sends when it has no reply, such as a canned apology. The setting holds one a line."""

from typing import Any

from probes.core.config import limits, values
from probes.core.errors import Invalid
from probes.core.reader.values import on_one_line

SETTING = "expect.not_replies"


def clean(value: str) -> str:
    """Return the texts trimmed, without blank lines and repeats. Case and white space make no difference."""
    texts: dict[str, str] = {}
    for number, line in enumerate(values.clean_text(value).splitlines(), 1):
        text = on_one_line(line)
        if len(text) > limits.NOT_REPLY_CHARACTERS:
            raise Invalid(f"Line {number} has over {limits.NOT_REPLY_CHARACTERS} characters. Its beginning is enough.")
        if text:
            texts.setdefault(text.casefold(), text)
    if len(texts) > limits.NOT_REPLIES:
        raise Invalid(f"An environment holds at most {limits.NOT_REPLIES} such texts. Remove one in its settings.")
    return "\n".join(texts.values())


def from_json(value: Any) -> Any:
    """Return a list of texts as the setting holds them, and anything else as it is."""
    if isinstance(value, list) and all(isinstance(text, str) for text in value):
        return "\n".join(map(on_one_line, value))
    return value
