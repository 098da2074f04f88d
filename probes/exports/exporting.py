"""The gate that every export and push passes, and the record that each leaves."""

from dataclasses import dataclass, field

from django.db import transaction

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, Refused
from probes.environments.models import Environment
from probes.exports.formats import FORMATS
from probes.exports.models import Export
from probes.exports.varset import VarSet
from probes.runs import standing
from probes.runs.models import Validation


class NotValidated(Refused):
    code = "not_validated"


@dataclass(frozen=True)
class Document:
    filename: str
    text: str = field(repr=False)
    warning: str
    validation: Validation
    var_set: VarSet


def gate(environment: Environment, revision: int | None = None) -> Validation:
    """Return the validation that an export would rest on. `revision` is the one that the actor was shown."""
    if environment.why_closed:
        raise Refused(environment.why_closed)
    if revision not in (None, environment.revision.number):
        raise Conflict(
            f"{environment.slug} has changed since you looked: it is at revision {environment.revision.number}."
        )
    found = standing.of(environment)
    if found.status is not standing.Status.VALIDATED or found.validation is None:
        raise NotValidated(f"{environment.slug} is {found.status}. {found.reason} Validate it first.")
    return found.validation


def preview(actor: Actor, environment: Environment, format_name: str) -> Document:
    """Without secrets, and without a record: it shows nothing that the environment's page does not."""
    actor.require(Right.OPERATE, environment.slug)
    return _document(environment, format_name, gate(environment), with_secrets=False)


def export(
    actor: Actor, environment: Environment, format_name: str, *, with_secrets: bool = False, revision: int | None = None
) -> Document:
    actor.require(Right.OPERATE, environment.slug)
    if with_secrets:
        actor.require(Right.EXPORT_SECRETS, environment.slug)
    document = _document(environment, format_name, gate(environment, revision), with_secrets=with_secrets)
    record(actor, environment, document.validation, format_name, with_secrets=with_secrets)
    return document


@transaction.atomic
def record(actor: Actor, environment: Environment, validation: Validation, how: str, *, with_secrets: bool) -> Export:
    what = f"{how}, revision {environment.revision.number}, validation {validation.pk}"
    if how != "push":
        actor.record("exported_with_secrets" if with_secrets else "exported", environment.slug, what)
    return environment.exports.create(validation=validation, format=how, with_secrets=with_secrets, user=actor.name)


def _document(environment: Environment, format_name: str, validation: Validation, *, with_secrets: bool) -> Document:
    if (chosen := FORMATS.get(format_name)) is None:
        raise Invalid({"format": f"Use one of {', '.join(FORMATS)}."})
    var_set = VarSet(environment, environment.revision.config(), with_secrets)
    warning = chosen.withheld if var_set.withheld else ""
    return Document(f"{environment.slug}.{chosen.suffix}", chosen.write(var_set), warning, validation, var_set)
