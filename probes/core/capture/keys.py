"""Naming the vars, secrets and state that the script reads."""

from probes.core.capture import signs
from probes.core.capture.layout import Field, Place

_RESERVED = ("client_cert", "client_key", "ca_bundle")  # the script's own TLS settings


class Keys:
    """Gives each value a name of its own. A value that is sent in several places gets one name."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}

    def name(self, kind: str, value: str, wanted: str) -> str:
        # Short values and masks such as "***" are equal by chance.
        identity = kind, value if len(value) >= 8 and not signs.is_placeholder(value) else f"{wanted}={value}"
        if identity not in self._names:
            taken = {*self._names.values(), *_RESERVED}
            numbered = (f"{wanted}_{number}" for number in range(2, len(taken) + 3))
            self._names[identity] = wanted if wanted not in taken else next(n for n in numbered if n not in taken)
        return self._names[identity]


def wanted_name(field: Field, *, is_secret: bool) -> str:
    name = signs.snake(field.name).removeprefix("x_")[:40].strip("_")
    if field.place is Place.COOKIE:
        name = name if "cookie" in name else f"{name}_cookie".strip("_")
    if field.place is Place.PATH and is_secret:
        return "path_key"
    if name == "authorization":
        return "access_token" if field.text.startswith("eyJ") else "api_key"
    if name in ("system_content", "system_text"):
        return "system_prompt"
    if name.endswith("url") and not signs.is_url(field.text):
        return f"{name}_value"  # a var whose name ends in "url" must hold a whole one
    return name if name[:1].isalpha() else f"field_{name}".strip("_")
