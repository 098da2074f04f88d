"""Working out what a change would do to a revision, without making it."""

import difflib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from probes.adapters.models import Version
from probes.core.config import limits, values
from probes.core.config.configfile import CLEANERS
from probes.core.config.settings import PROXY_SECRET_NAME, PROXY_USER, split_proxy_login
from probes.core.errors import Invalid
from probes.core.scripts import destinations, keys
from probes.core.scripts.script import Key, Script
from probes.core.wire import urls
from probes.core.wire.redaction import Redactor, is_credential, is_ordinary
from probes.environments import diff
from probes.environments.models import Revision, Secret, Tier
from probes.environments.vault import Damaged


class SecretInClear(Invalid):
    pass


@dataclass(frozen=True)
class Change:
    """`settings` maps names such as `vars.scope` or `secrets.api_key` to a value, or to None to remove it."""

    settings: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    tier: str | None = None
    version: Version | None = None
    reason: str = "edited"


@dataclass(frozen=True)
class Plan:
    tier: str
    version: Version
    settings: dict[str, str]
    kept: list[Secret]
    new_secrets: dict[str, str] = field(repr=False)
    differences: list[diff.Difference]
    destinations: list[str]  # the changed settings that decide where secrets go
    exposed: list[str]  # the secrets that would follow them without having been typed again
    once_in_clear: list[str]  # the new secrets that were a setting's value

    @property
    def padded(self) -> list[str]:
        return [name for name, value in self.new_secrets.items() if values.is_padded(value)]

    @property
    def masking_cautions(self) -> list[str]:
        cautions = []
        for name, value in self.new_secrets.items():
            if is_ordinary(name, value):
                cautions.append(f"{name} is like an ordinary word or number, so it is not masked within a reply.")
            elif name in self.once_in_clear:
                cautions.append(
                    f"{name} was in clear until now, so earlier revisions, probes and the audit still show it. "
                    f"Replace it, or have an admin erase it on the page of {self.version}."
                )
            elif name in self.version.script.hideable_urls and urls.holds_key(value):
                cautions.append(f"{name} has a key in it, so it is stored as a secret.")
        return cautions

    @property
    def secret_cautions(self) -> list[str]:
        return [f"{name} begins or ends with white space." for name in self.padded] + self.masking_cautions

    @property
    def removed(self) -> list[str]:
        """The secrets that go, which few people can bring back."""
        return [difference.setting for difference in self.differences if difference.secret and difference.after is None]

    @property
    def cautions(self) -> list[str]:
        """What a preview should point out."""
        cautions = self.secret_cautions
        if self.exposed:
            follow = f"the stored {', '.join(self.exposed)} would follow"
            cautions.append(f"Changing {', '.join(self.destinations)} changes where secrets are sent, and {follow}.")
        return cautions


def make(revision: Revision, change: Change) -> Plan:
    version, tier = change.version or revision.version, change.tier or revision.tier
    if version.is_erased:
        raise Invalid({"adapter": f"{version} was erased, since it held a secret. Choose another version."})
    if tier not in Tier.values:
        raise Invalid({"tier": f"Use {', '.join(Tier.values)}."})
    left_behind = [*dropped(revision, version), *_old_defaults(revision, version)]
    cleaned = dict.fromkeys(left_behind) | _cleaned(version.script, _with_urls_placed(revision, version.script, change))
    typed = {name: value for setting, value in cleaned.items() if (name := Secret.name_of(setting))}
    merged = revision.settings | {name: value for name, value in cleaned.items() if not Secret.name_of(name)}
    settings = {name: value for name, value in merged.items() if value is not None}

    stored = revision.stored_secrets
    kept = [secret for name, secret in stored.items() if name not in typed or _holds(secret, typed[name])]
    changed = [name for name in typed if stored.get(name) not in kept and (typed[name] or name in stored)]
    new_secrets = {name: value for name in changed if (value := typed[name])}
    _check_keys(settings, [*new_secrets, *(secret.name for secret in kept)])
    _check_no_secret_in(settings, {secret.name: _opened(secret) or "" for secret in kept} | new_secrets)

    before, after = diff.shown(revision.tier, revision.version, revision.settings), diff.shown(tier, version, settings)
    differences = diff.of_values(before, after)
    moved = [difference.setting for difference in differences if _is_destination(version.script, difference.setting)]
    for name in changed:
        old, new = _opened(stored[name]) if name in stored else None, new_secrets.get(name)
        if new and not old and new == revision.vars.get(name):  # the same URL, which becomes a secret
            moved = [setting for setting in moved if setting != f"vars.{name}"]
        elif _is_secret_destination(version.script, name, old or "", new or "") and f"vars.{name}" not in moved:
            moved.append(f"secrets.{name}")
    if version.adapter.bundled and version.adapter_id == revision.version.adapter_id:
        moved = [setting for setting in moved if setting != "adapter"]  # each version uses the same URLs
    elif "adapter" in moved:
        moved = ["adapter"]  # its vars change with it
    differences += [diff.of_secret(name, was_set=name in stored, is_set=name in new_secrets) for name in changed]
    exposed = [secret.name for secret in kept if secret.name not in typed and _follows(secret, moved)]
    shown = [name for name, value in new_secrets.items() if value in revision.settings.values()]
    return Plan(tier, version, settings, kept, new_secrets, differences, moved, exposed, shown)


def _with_urls_placed(revision: Revision, script: Script, change: Change) -> dict[str, str | None]:
    """A URL is a secret if it is given as one or holds a key, and stays one until that secret is removed."""
    settings = dict(change.settings)
    for name in script.hideable_urls:
        var, secret = f"vars.{name}", f"secrets.{name}"
        stays_secret = name in revision.stored_secrets and secret not in settings
        if (url := settings.get(var)) and not settings.get(secret) and (stays_secret or urls.holds_key(url)):
            settings[secret] = url
        if settings.get(secret):
            settings[var] = None
    return settings


def dropped(revision: Revision, version: Version) -> list[str]:
    """Return the stored settings that only the old adapter read. Kept, they would be exported for ever."""
    if version == revision.version:
        return []
    held = {*revision.settings, *(f"secrets.{name}" for name in revision.stored_secrets)}
    hidden = [name for name, secret in revision.stored_secrets.items() if values.is_url(_opened(secret) or "")]
    old, new = (script.with_secret_urls(hidden) for script in (revision.script, version.script))
    unlisted = [key for key in old.keys if key.setting in held and not new.key(key.name, secret=key.secret)]
    return [key.setting for key in keys.never_read(version.source, unlisted)] if unlisted else []


def _old_defaults(revision: Revision, version: Version) -> list[str]:
    """An import or a promotion stores defaults too. They are nobody's choice, so a newer bundled script's own apply."""
    if not (revision.script.bundled and version.adapter_id == revision.version.adapter_id):
        return []
    return [
        old.setting
        for old in revision.script.keys
        if old.default and revision.settings.get(old.setting) == old.default
        if (new := version.script.key(old.name, secret=False)) and new.default and new.default != old.default
    ]


def slips(change: Change, plan: Plan) -> list[str]:
    """Return the likely slips in a change that was saved all the same, for callers that have no preview."""
    script = plan.version.script
    unread = [_describe_unread(script, key) for key in _unread(script, change)]
    return unread + plan.secret_cautions


def _is_destination(script: Script, setting: str) -> bool:
    """An uploaded script can make a URL of any var."""
    section, _, name = setting.partition(".")
    if section == "vars":
        return not script.bundled or bool((key := script.key(name, secret=False)) and key.url)
    return section in ("adapter", "connection") and setting != PROXY_USER


def _is_secret_destination(script: Script, name: str, old: str, new: str) -> bool:
    if script.bundled or name == PROXY_SECRET_NAME:
        return name in script.hideable_urls
    return "://" in old or "://" in new or name in script.hideable_urls or destinations.depend_on(script.source, name)


def _follows(secret: Secret, moved: list[str]) -> bool:
    """No var or secret decides where the proxy's password goes."""
    if secret.name == PROXY_SECRET_NAME:
        return any(not setting.startswith(("vars.", "secrets.")) for setting in moved)
    return bool(moved)


def _cleaned(script: Script, settings: Mapping[str, str | None]) -> dict[str, str | None]:
    if len(settings) > 2 * limits.KEYS + len(CLEANERS):
        raise Invalid(f"An environment holds at most {limits.KEYS} keys.")
    cleaned, problems = {}, {}
    for setting, value in split_proxy_login(settings.items()):
        try:
            cleaned[setting] = None if value is None else _clean(script, setting, value)
        except Invalid as error:
            problems[setting[:300]] = str(error)
    if problems:
        raise Invalid(problems)
    return cleaned


def _clean(script: Script, setting: str, value: str) -> str | None:
    if setting in CLEANERS:
        return CLEANERS[setting](value) or None
    section, _, name = setting.partition(".")
    if section not in ("vars", "secrets") or values.clean_name(name) != name:
        raise Invalid("There is no such setting.")
    secret = section == "secrets"
    as_var = script.key(name, secret=False)
    if secret and name in script.hideable_urls and as_var and (as_var.url or not value or "://" in value):
        return values.clean_var(replace(as_var, secret=True, url=True), value) or None
    if script.key(name, secret=not secret) and not script.key(name, secret=secret):
        raise Invalid(f"The adapter reads this as a {'var' if secret else 'secret'}.")
    value = values.restore_pem(setting, value)
    if secret:
        return values.clean_secret(value) or None
    return values.clean_var(as_var, value) or (None if as_var else "")


def _check_keys(settings: Mapping[str, str], secrets: list[str]) -> None:
    names = {name.removeprefix("vars.") for name in settings if name.startswith("vars.")}
    if both := names.intersection(secrets):
        raise Invalid({f"vars.{name}": "A key is a var or a secret, not both. Remove one." for name in both})
    if len(names) + len(secrets) > limits.KEYS:
        raise Invalid(f"An environment holds at most {limits.KEYS} keys.")


def _check_no_secret_in(settings: Mapping[str, str], secrets: Mapping[str, str]) -> None:
    """Vars are stored and shown in clear. A secret such as a tenant's name may well be part of a URL."""
    redactor = Redactor({name: value for name, value in secrets.items() if is_credential(name)})
    if leaking := [name for name, value in settings.items() if redactor.find(value)]:
        raise SecretInClear(dict.fromkeys(leaking, "This held one of the secrets, and would be stored in clear."))


def _holds(secret: Secret, value: str | None) -> bool:
    stored = _opened(secret)
    return stored is not None and value is not None and hmac.compare_digest(stored.encode(), value.encode())


def _opened(secret: Secret) -> str | None:
    try:
        return secret.unseal()
    except Damaged:  # it is mended by typing it again
        return None


def _unread(script: Script, change: Change) -> list[Key]:
    unlisted = []
    for setting, value in change.settings.items():
        section, _, name = setting.partition(".")
        secret = section == "secrets" and name not in script.hideable_urls
        if value is not None and section in ("vars", "secrets") and not script.key(name, secret=secret):
            unlisted.append(Key(name, secret))
    # A bundled script's keys are all listed. An uploaded one may work out names as it runs.
    return unlisted if script.bundled else keys.never_read(script.source, unlisted)


def _describe_unread(script: Script, key: Key) -> str:
    known = {listed.name.lower(): listed.setting for listed in script.keys}
    said = f"The adapter {script.name} does not read {key.setting}."
    if near := difflib.get_close_matches(key.name.lower(), known, n=1):
        return f"{said} Did you mean {known[near[0]]}?"
    return said
