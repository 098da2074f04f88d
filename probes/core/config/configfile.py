"""The `--config` file: one environment as JSON, with no database behind it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from probes.core.config import limits, not_replies, settings, values
from probes.core.config.settings import Config, Connection, Expect
from probes.core.errors import Invalid
from probes.core.scripts.script import Script

_JSON_START = re.compile(r"(?:[^\n={\[]*+\n){0,20}?[ \t]*+(?=\{|\[\s*+[{\]\"\d])")
_UTF_16 = re.compile(rb".?\0.\0", re.DOTALL)  # without a byte order mark, it passes for UTF-8
SECTIONS = ("vars", "secrets", "expect", "connection")
CLEANERS: dict[str, Callable[[str], str]] = {
    "expect.issuer": values.clean_line,
    "expect.audience": values.clean_line,
    "expect.scope": values.clean_line,
    not_replies.SETTING: not_replies.clean,
    "connection.ca_bundle": values.clean_ca_bundle,
    settings.PROXY_URL: settings.clean_proxy_url,
    settings.PROXY_USER: settings.clean_proxy_user,
    settings.PROXY_PASSWORD: values.clean_secret,
}


@dataclass
class ConfigFile:
    """`entries` pairs a setting such as `vars.scope` with its value; None stands for null."""

    adapter: str = ""
    entries: list[tuple[str, str | None]] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


class Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys kept, so that they can be refused."""

    @property
    def fields(self) -> dict[str, Any]:
        """The last value of each key, under its name in lower case."""
        return {name.strip().lower(): value for name, value in self}


def decode(data: bytes, limit: int = limits.IMPORT_BYTES) -> str:
    if len(data) > limit:
        raise Invalid(f"The file is over the limit of {limit // limits.KB:,} KB.")
    if not _UTF_16.match(data):
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    raise Invalid("The file is not UTF-8 text. Save it as UTF-8.")


def holds_json(text: str) -> bool:
    return bool(_JSON_START.match(text))


def parse_json(text: str, *, typed: bool = False) -> Any:
    """A title, a comment or a Markdown fence around the JSON is passed over, and lines keep their numbers.

    Numbers stay text unless `typed`.
    """
    number = None if typed else str
    if start := _JSON_START.match(text):
        text = "\n" * start[0].count("\n") + text[start.end() :].rstrip().removesuffix("```")
    try:
        return json.loads(text, object_pairs_hook=Pairs, parse_float=number, parse_int=number)
    except json.JSONDecodeError as error:
        raise Invalid(f"This is not valid JSON: {error.msg}, at line {error.lineno}, column {error.colno}.") from None
    except ValueError:
        raise Invalid("The JSON holds a number that is too long.") from None
    except RecursionError:
        raise Invalid("The JSON is nested too deeply.") from None


def scalar(name: str, value: Any) -> str | None:
    if isinstance(value, list):
        raise Invalid({name: "The value must be text, not a list or an object."})
    return json.dumps(value) if isinstance(value, bool) else value


def read(document: Any) -> ConfigFile:
    if not isinstance(document, Pairs):
        shape = '{"adapter": "NAME", "vars": {}, "secrets": {}}'
        raise Invalid(f"The file must hold one JSON object, such as {shape}. `export --format config` writes one.")
    found = ConfigFile()
    for name, content in document:
        section = name.strip().lower()
        if section == "adapter":
            found.adapter = (scalar(name, content) or "").strip()
        elif section not in SECTIONS:
            found.unknown.append(name)
        elif not isinstance(content, Pairs | None):
            raise Invalid({name: "This must be an object of keys and values."})
        else:
            for key, value in content or ():
                setting = f"{section}.{key.strip()}"
                if section in ("vars", "secrets") or (setting := setting.lower()) in CLEANERS:
                    text = not_replies.from_json(value) if setting == not_replies.SETTING else value
                    found.entries.append((setting, scalar(setting, text)))
                else:
                    found.unknown.append(setting)
    return found


def to_config(file: ConfigFile, script: Script) -> Config:
    """A malformed var is kept as it is: the probe then reports it, as `config_incomplete`."""
    sections: dict[str, dict[str, str]] = {section: {} for section in SECTIONS}
    script = script.with_secret_urls([it.removeprefix("secrets.").lower() for it, value in file.entries if value])
    for setting, value in settings.split_proxy_login(file.entries):
        section, _, name = setting.partition(".")
        declared = [key for key in script.keys if key.name == name.lower() and section in ("vars", "secrets")]
        if key := next(iter(declared), None):
            section, name = "secrets" if key.secret else "vars", key.name
        if value is None:
            continue
        try:
            value = values.restore_pem(f"{section}.{name}", value)
            if section == "vars":
                value = values.clean_var(key, value) if key else value
            else:
                value = CLEANERS.get(setting, values.clean_secret)(value)
        except Invalid as error:
            if section != "vars":
                raise Invalid({setting: str(error)}) from None
        if sections[section].setdefault(name, value) != value:
            raise Invalid({setting: "It is given twice, with different values."})
    if len(sections["vars"]) + len(sections["secrets"]) > limits.KEYS:
        raise Invalid(f"There are more than {limits.KEYS} keys.")
    return Config(
        script,
        script.with_defaults(sections["vars"], secret=False),
        script.with_defaults(sections["secrets"], secret=True),
        Expect(**sections["expect"]),
        Connection(**sections["connection"]),
    )
