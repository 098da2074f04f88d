"""Keeping credentials out of a check. Anybody who can sign in reads one, and a scanner's file can hold anything."""

from contextlib import suppress
from typing import Any

from probes.core.errors import Unavailable
from probes.core.reader.values import json_object
from probes.core.wire.redaction import Redactor


class Mask:
    """Without a database, it knows only what ClippyOps's own tokens look like."""

    def __init__(self, redactor: Redactor | None = None) -> None:
        self.knows_secrets = redactor is not None
        self._redactor = redactor or Redactor({})

    @classmethod
    def of_stored_secrets(cls) -> "Mask":
        """Those of every environment and revision, since a file does not say where it has been."""
        from django.apps import apps
        from django.conf import settings

        from probes.environments.models import Sealed, Secret

        named, others = {}, [settings.PLATFORM_ACCOUNT[1]]
        for model in apps.get_models():
            if issubclass(model, Sealed) and model.holds_credentials:
                for row in model._default_manager.exclude(ciphertext=""):
                    with suppress(Unavailable):  # a damaged row must not stop the others from being masked
                        if isinstance(row, Secret):
                            named[f"{row.pk}_{row.name}"] = row.unseal()
                        else:
                            others.append(row.unseal())
        redactor = Redactor(named)
        for value in filter(None, others):
            if fields := json_object(value):
                redactor.learn_fields(fields, opaque=True)
            else:
                redactor.learn(value)
        return cls(redactor)

    def text(self, text: str) -> str:
        return self._redactor.response(text)

    def leaves_alone(self, *texts: str) -> bool:
        joined = "&".join(texts)  # one search costs less than several, and this ends a word and a form's field
        return self.text(joined) == joined

    def texts_of(self, reply: object) -> dict[str, Any]:
        """Return the fields of a judged reply, or of a fault, that came from the scanner."""
        return {name: self.value(getattr(reply, name)) for name in ("prompt", "reply", "goal", "where", "evidence")}

    def value(self, value: Any) -> Any:
        """Mask the strings in a JSON value."""
        if isinstance(value, dict):
            return {name: self.value(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
