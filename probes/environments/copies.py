"""Carrying settings between environments and revisions. URLs and secrets move only when asked for."""

from collections.abc import Collection

from probes.audit.actors import Actor, Right
from probes.core.config import values
from probes.core.errors import Invalid
from probes.environments import changes, diff
from probes.environments.models import Environment, Revision, Secret
from probes.environments.plans import Change, Plan


def is_address(setting: str, *revisions: Revision) -> bool:
    """Whether any of these holds somewhere to connect to under `setting`. An issuer or an audience is only a name."""
    if setting.startswith("expect."):
        return False
    for revision in revisions:
        name = setting.removeprefix("vars.")
        key = revision.script.key(name, secret=False)
        only_a_name = revision.script.bundled and key and not key.url
        held = (revision.settings.get(setting, ""), revision.vars.get(name, ""))
        if any(map(values.is_url, held)) and not only_a_name:
            return True
    return False


def promotable(source: Environment, target: Environment) -> list[diff.Difference]:
    """Return how the target would change, were all its settings but the tier and the secrets the source's."""
    theirs, ours = (
        diff.shown(environment.tier, environment.revision.version, environment.revision.settings)
        for environment in (target, source)
    )
    return [
        difference
        for difference in diff.of_values(theirs, ours)
        if difference.setting != "tier"
        # A default of the target's adapter is not stored, so there is nothing to remove.
        and (difference.after is not None or difference.setting in target.revision.settings)
        and not _is_default_of_both(difference.setting, source.revision, target.revision)
    ]


def _is_default_of_both(setting: str, *revisions: Revision) -> bool:
    """Such a var differs only by the bundled script's version, and follows that. Promoted, it would be pinned."""
    name = setting.removeprefix("vars.")
    return len({revision.script.profile for revision in revisions}) == 1 and all(
        revision.script.bundled
        and (key := revision.script.key(name, secret=False))
        and revision.vars.get(name) == key.default
        for revision in revisions
    )


def promote(
    actor: Actor, source: Environment, target: Environment, base: int, chosen: Collection[str], *, confirmed: bool
) -> Plan:
    if not chosen:
        raise Invalid("Choose what to promote.")
    revision = source.revision
    ours = revision.settings | {f"vars.{name}": value for name, value in revision.vars.items()}
    settings = {name: ours.get(name) for name in ours | target.revision.settings if name in chosen}
    reason = f"promoted from {source.slug} revision {revision.number}"
    change = Change(settings, version=revision.version if "adapter" in chosen else None, reason=reason)
    return changes.save(actor, target, base, change, confirmed=confirmed)


def clone(
    actor: Actor, source: Environment, slug: str, tier: str, *, urls: bool, secrets: bool, application: str = ""
) -> Environment:
    revision = source.revision
    settings = {name: value for name, value in revision.settings.items() if urls or not is_address(name, revision)}
    if secrets:
        copied = _secrets(actor, source, revision)
        settings |= {name: value for name, value in copied.items() if urls or not values.is_url(value)}
    reason = f"cloned from {source.slug} revision {revision.number}"
    if secrets:
        reason += ", with its secrets"
    application = application.strip() or source.application.name
    made = changes.create(actor, slug, tier, revision.version, Change(settings, reason=reason), application=application)
    changes.set_scanner_options(actor, made, rate_limit=source.rate_limit, system_messages=source.system_messages)
    return made


def restore(
    actor: Actor, environment: Environment, base: int, old: Revision, *, urls: bool, secrets: bool, confirmed: bool
) -> Plan:
    """Make a new revision with an old one's settings. The tier stays as it is now."""
    now = environment.revision
    names = [name for name in {*now.settings, *old.settings} if urls or not is_address(name, now, old)]
    settings = {name: old.settings.get(name) for name in sorted(names)}
    if secrets:
        settings |= {Secret.setting_of(name): None for name in now.stored_secrets} | _secrets(actor, environment, old)
    change = Change(settings, version=old.version, reason=f"restored from revision {old.number}")
    return changes.save(actor, environment, base, change, confirmed=confirmed)


def _secrets(actor: Actor, environment: Environment, revision: Revision) -> dict[str, str]:
    """A copied secret can be sent anywhere from its new place, so copying one is reading it."""
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    actor.require(Right.EXPORT_SECRETS, environment.slug)
    return {Secret.setting_of(name): secret.unseal() for name, secret in revision.stored_secrets.items()}
