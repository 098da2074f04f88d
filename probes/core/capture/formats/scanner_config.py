"""What garak's and promptfoo's configs have in common: a request with a place for the prompt, in JSON or YAML."""

import re
from typing import Any

from probes.core.config import configfile, limits, yaml_parser
from probes.core.config.configfile import Pairs
from probes.core.errors import Invalid
from probes.core.reader.values import as_text

PROMPT = "What can you help me with?"  # fills the prompt's place; JSON and XML need to escape nothing in it
MOST_BYTES = limits.IMPORT_BYTES
_STEP = re.compile(r"""\??\.([\w-]++|\*)|(?:\?\.)?\[(-?\d++|\*)\]|(?:\?\.)?\[["']([\w-]++)["']\]""")

Json = dict[str, Any]


def start_of(text: str, key: re.Match[str] | None) -> int | None:
    """Return where a config with this key starts. JSON starts before its keys, and there a HAR could too."""
    if key is None:
        return None
    return 0 if configfile.holds_json(text) else key.start()


def document(text: str) -> Any:
    if not configfile.holds_json(text):
        return _plain(next(iter(yaml_parser.parse(text, typed=True)), None))
    return _plain(configfile.parse_json(text, typed=True))


def _plain(value: Any, depth: int = 0) -> Any:
    if depth > yaml_parser.DEEPEST:
        raise Invalid("The config is nested too deeply.")
    if isinstance(value, Pairs):
        return {as_text(name): _plain(item, depth + 1) for name, item in value}
    return [_plain(item, depth + 1) for item in value] if isinstance(value, list) else value


def reply_field(steps: str) -> str:
    """Turn `.choices[0].text` into `choices.0.text`. Return nothing for what is more than such a path."""
    if _STEP.sub("", steps):
        return ""
    return ".".join("".join(groups) for groups in _STEP.findall(steps))
