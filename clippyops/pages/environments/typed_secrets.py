"""The secrets that were typed into a refused Settings form. They wait in the page, encrypted, for its next Save."""

import json
from collections.abc import Mapping
from typing import Any

from django.http import HttpRequest

from clippyops.pages.parts.forms import Form
from probes.core.config.settings import split_proxy_login
from probes.core.errors import Invalid, Unavailable
from probes.core.wire import urls
from probes.environments import vault
from probes.environments.models import Revision, Secret

_FIELD = "kept_secrets"


class TypedSecrets:
    """`data` is what was posted, with each secret that was kept in its field, unless that has been filled in again."""

    def __init__(self, request: HttpRequest, revision: Revision, posted: Mapping[str, Any] | None) -> None:
        # A kept secret counts as typed, and so may go to a new destination: nobody else can use it.
        self._binding = f"typed secrets/{revision.environment_id}/{request.user.pk}"
        self._secrets: dict[str, str] = {}
        self.data = None
        if posted is None:
            return
        data = self.data = {name: value or "" for name, value in split_proxy_login((it, posted[it]) for it in posted)}
        for name, value in self._opened(data.get(_FIELD, "")).items():
            is_withdrawn = data.get(f"remove.{name}") or (name == "new_secret_value" and not data.get("new_secret"))
            if not (data.get(name) or is_withdrawn):
                data[name] = value
        hideable = {f"vars.{name}" for name in revision.script.hideable_urls}
        for name, value in data.items():
            is_secret_url = name in hideable and (data.get(f"hide.{name}") or urls.holds_key(value))
            if value and (Secret.name_of(name) or name == "new_secret_value" or is_secret_url):
                self._secrets[name] = value

    def take_from(self, form: Form) -> str:
        """Empty the secrets' fields, and return what the page holds in their place. One that was refused is dropped."""
        if not self._secrets:
            return ""
        kept = {name: value for name, value in self._secrets.items() if name in form.fields and name not in form.errors}
        form.data = {**form.data, **dict.fromkeys(self._secrets, "")}
        for name in kept:
            form.fields[name].widget.attrs["placeholder"] = "Kept as you typed it"
        return vault.seal(json.dumps(kept), self._binding) if kept else ""

    def _opened(self, sealed: str) -> dict[str, str]:
        try:
            return dict(json.loads(vault.unseal(sealed, self._binding))) if sealed else {}
        except Unavailable:
            raise Invalid(
                "The secrets that this form kept cannot be read. Open it afresh, and enter them again."
            ) from None
