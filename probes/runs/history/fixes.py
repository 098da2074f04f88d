"""Changes that a probe's page offers to its environment. Their values come from the stored probe alone."""

from dataclasses import dataclass

from probes.audit.actors import Actor, Right
from probes.core.config import limits, not_replies, values
from probes.core.config.settings import plain_name
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Conflict, Refused
from probes.core.reader.values import on_one_line
from probes.core.wire.redaction import MASK
from probes.environments import changes, lookup
from probes.environments.models import Environment
from probes.environments.plans import Change
from probes.runs.models import Kind, Probe

_SHORTEST_BEGINNING = 20  # a shorter part of a reply would match real replies too


@dataclass(frozen=True)
class Suggestion:
    setting: str
    value: str

    def __str__(self) -> str:
        return f"Set {plain_name(self.setting)} to {self.value}"

    def is_used_by(self, environment: Environment) -> bool:
        return bool(environment.revision.settings.get(self.setting) == self.value)


def suggestion_of(probe: Probe) -> Suggestion | None:
    """A draft's diagnosis is of a script that the environment does not run, so it suggests nothing."""
    diagnosis = probe.result["diagnosis"] if probe.result and probe.kind != Kind.DRAFT else None
    if diagnosis and diagnosis["setting"] and diagnosis["suggestion"] and MASK not in diagnosis["suggestion"]:
        return Suggestion(diagnosis["setting"], diagnosis["suggestion"])
    return None


def use_suggestion(actor: Actor, probe: Probe, *, confirmed: bool = False) -> bool:
    """Return whether that made a revision. Advice holds only for the revision that was probed."""
    environment = _to_work_on(actor, probe)
    if (suggestion := suggestion_of(probe)) is None:
        raise Refused(f"Probe {probe.pk} suggests no value.")
    if suggestion.is_used_by(environment):
        return False
    change = Change({suggestion.setting: suggestion.value}, reason=f"changed as probe {probe.pk} suggested")
    try:
        return bool(changes.save(actor, environment, probe.revision.number, change, confirmed=confirmed).differences)
    except Conflict as conflict:
        if suggestion.is_used_by(lookup.environment(environment.slug)):  # the other half of a double click
            return False
        raise Conflict(f"{conflict} This advice may be out of date, so probe again.") from None


def not_reply_text_of(probe: Probe) -> str:
    """Return the text by which this probe's reply would be recognised, or nothing if it cannot be.

    That is as much of its beginning as the setting can hold, up to anything that was masked.
    """
    if probe.outcome != Outcome.OK or probe.kind == Kind.DRAFT:
        return ""
    whole = on_one_line(probe.reply)
    text = values.before_control_characters(whole.partition(MASK)[0])[: limits.NOT_REPLY_CHARACTERS].strip()
    return text if text == whole or len(text) >= _SHORTEST_BEGINNING else ""


def is_listed(text: str, environment: Environment) -> bool:
    listed = environment.revision.settings.get(not_replies.SETTING, "").splitlines()
    return any(text.casefold().startswith(line.casefold()) for line in listed)


def mark_as_not_a_reply(actor: Actor, probe: Probe) -> bool:
    """Return whether that made a revision. The text joins today's list, whichever revision was probed."""
    environment = _to_work_on(actor, probe)
    if not (text := not_reply_text_of(probe)):
        raise Refused(f"Probe {probe.pk} has no reply that could be recognised again. Type the text in the settings.")
    if is_listed(text, environment):
        return False
    revision = environment.revision
    texts = f"{revision.settings.get(not_replies.SETTING, '')}\n{text}"
    change = Change({not_replies.SETTING: texts}, reason=f"marked the text of probe {probe.pk} as not a reply")
    try:
        return bool(changes.save(actor, environment, revision.number, change).differences)
    except Conflict:
        if is_listed(text, lookup.environment(environment.slug)):  # the other half of a double click
            return False
        raise


def _to_work_on(actor: Actor, probe: Probe) -> Environment:
    environment = lookup.environment(probe.environment.slug)
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    return environment
