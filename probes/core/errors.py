"""The ways a request is refused. Each message says what happened and what to do."""

from collections.abc import Mapping


class Refused(Exception):
    """The request was understood, and will not be carried out as things stand."""

    code = "refused"


class Invalid(Refused):
    """Some input is wrong. `fields` maps a field's name to its problem."""

    code = "invalid"

    def __init__(self, problem: str | Mapping[str, str]) -> None:
        self.fields = {} if isinstance(problem, str) else dict(problem)
        super().__init__(" ".join(f"{name}: {text}" for name, text in self.fields.items()) or problem)


class Denied(Refused):
    """The actor lacks a right."""

    code = "denied"


class NotFound(Refused):
    code = "not_found"


class Conflict(Refused):
    """Someone else changed the thing first."""

    code = "conflict"


class Unconfirmed(Refused):
    """The action needs an explicit confirmation."""

    code = "confirmation_required"


class Unavailable(Refused):
    """Something that ClippyOps itself depends on is missing or full."""

    code = "unavailable"


class Busy(Unavailable):
    code = "busy"
