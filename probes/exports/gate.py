"""The gate that every export and push passes, and the record that each leaves."""

from dataclasses import dataclass, field

from django.db import transaction

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, Refused
from probes.environments.models import Environment
from probes.exports import cautions, drill
from probes.exports.drill import DrillResult
from probes.exports.formats import FORMATS, Format
from probes.exports.models import Export, Subject
from probes.exports.platform import records
from probes.exports.varset import Measured, VarSet
from probes.runs import works
from probes.runs.models import Validation


class NotValidated(Refused):
    code = "not_validated"


@dataclass(frozen=True)
class Document:
    filename: str
    text: str = field(repr=False)
    validation: Validation
    var_set: VarSet
    cautions: tuple[str, ...] = ()  # what holds with or without the secrets
    withheld: str = ""  # what to know because secrets are left out
    drill: DrillResult | None = None  # for a file that the platform runs

    @property
    def warnings(self) -> list[str]:
        of_drill = self.drill.warnings if self.drill else []
        return [warning for warning in (*self.cautions, *of_drill, self.withheld) if warning]

    @property
    def warning(self) -> str:
        return " ".join(self.warnings)


def gate(environment: Environment, revision: int | None = None) -> Validation:
    """Return the validation that an export would rest on. `revision` is the one that the actor was shown."""
    if environment.why_closed:
        raise Refused(environment.why_closed)
    if revision not in (None, environment.revision.number):
        raise Conflict(
            f"{environment.slug} has changed since you looked: it is at revision {environment.revision.number}."
        )
    found = works.of(environment)
    if found.standing is not works.Standing.VALIDATED or found.validation is None:
        raise NotValidated(f"{environment.slug} is {found.standing}. {found.standing_reason} Validate it first.")
    return found.validation


def preview(actor: Actor, environment: Environment, format_name: str, *, measured: Measured | None) -> Document:
    """Without secrets, and without a record: it shows nothing that the environment's page does not."""
    actor.require(Right.OPERATE, environment.slug)
    return _document(environment, _format(format_name), gate(environment), measured, with_secrets=False)


def export(
    actor: Actor,
    environment: Environment,
    format_name: str,
    *,
    measured: Measured | None,
    with_secrets: bool = False,
    revision: int | None = None,
    confirmed: bool = False,
) -> Document:
    """`confirmed` lets out a script that has not passed its drill."""
    chosen = _format(format_name)
    with_secrets = with_secrets and bool(chosen.withheld)
    return _hand_out(
        actor,
        environment,
        chosen,
        format_name,
        revision,
        with_secrets=with_secrets,
        confirmed=confirmed,
        measured=measured,
    )


def export_value(
    actor: Actor, environment: Environment, key: str, revision: int | None = None, *, confirmed: bool = False
) -> Document:
    """Hand out one value, for the platform's own form."""

    def write(var_set: VarSet) -> str:
        for variable in var_set.variables:
            if variable.key == key:
                return variable.value or ""
        raise Invalid({"key": "The environment has no such key."})

    secret = key in environment.revision.stored_secrets
    chosen = Format(write, "value.txt", "", "")
    return _hand_out(actor, environment, chosen, "value", revision, with_secrets=secret, confirmed=confirmed, key=key)


def _hand_out(
    actor: Actor,
    environment: Environment,
    chosen: Format,
    how: str,
    revision: int | None,
    *,
    with_secrets: bool,
    confirmed: bool,
    measured: Measured | None = None,
    key: str = "",
) -> Document:
    actor.require(Right.OPERATE, environment.slug)
    if with_secrets:
        actor.require(Right.EXPORT_SECRETS, environment.slug)
    document = _document(environment, chosen, gate(environment, revision), measured, with_secrets=with_secrets)
    if document.drill:
        document.drill.require_pass(confirmed=confirmed)
    with transaction.atomic():
        what = f"{how} {key}".strip()
        audit(actor, "exported_with_secrets" if with_secrets else "exported", what, document.validation, document.drill)
        record(actor, document.validation, how, key, with_secrets=with_secrets)
    return document


def audit(actor: Actor, action: str, what: str, validation: Validation, drilled: DrillResult | None) -> None:
    detail = f"{what}, revision {validation.revision.number}, validation {validation.probe_id}"
    if drilled and not drilled.passed:
        detail += ", confirmed without a passed drill"
    actor.record(action, validation.revision.environment.slug, detail)


def record(actor: Actor, validation: Validation, how: str, key: str = "", *, with_secrets: bool) -> Export:
    exports = validation.revision.environment.exports
    return exports.create(validation=validation, format=how, key=key, with_secrets=with_secrets, user=actor.name)


def _format(name: str) -> Format:
    if name not in FORMATS:
        raise Invalid({"format": f"Use one of {', '.join(FORMATS)}."})
    return FORMATS[name]


def _document(
    environment: Environment, chosen: Format, validation: Validation, measured: Measured | None, *, with_secrets: bool
) -> Document:
    channel = records.of(environment, Subject.ADAPTER).facts.get("channel", "")
    var_set = VarSet(environment, environment.revision.config(), with_secrets, channel, measured, validation)
    filename = chosen.filename.format(environment=environment.slug, adapter=var_set.config.script.name)
    held = {variable.key for variable in var_set.variables}
    absent = ", ".join(key.name for key in var_set.config.script.keys if key.name not in held)
    said = [*cautions.of(environment, for_platform=chosen.for_platform), *chosen.cautions(var_set)]
    if absent:
        said.append(f"Left out, since only the script knows the default: {absent}. Set a value to pin it.")
    withheld = chosen.withheld if var_set.withheld else ""
    drilled = drill.result_of(environment.revision) if chosen.for_platform else None
    return Document(filename, chosen.write(var_set), validation, var_set, tuple(said), withheld, drilled)
