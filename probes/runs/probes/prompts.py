"""A probe's prompt as it was typed, for running it again. The history shows it with our secrets masked."""

import json

from probes.audit.actors import Actor, Right
from probes.core.errors import Refused
from probes.core.wire.redaction import MASK, Redactor
from probes.environments.models import Environment
from probes.runs.models import Probe, TypedPrompt
from probes.runs.probes.supplies import Supplies


def keep(probe: Probe, typed: str) -> None:
    """A prompt in which the mask itself was typed is kept too, as the proof that it hides nothing."""
    if MASK in probe.prompt:
        row = TypedPrompt(probe=probe)
        row.seal(json.dumps(typed))
        row.save()


def as_typed(actor: Actor, probe: Probe, environment: Environment) -> str:
    """Return the prompt to send to `environment`. Sending a secret is reading it, since a model can spell it out."""
    if MASK not in probe.prompt:
        return str(probe.prompt)
    if not (row := TypedPrompt.objects.filter(probe=probe).first()):
        raise _refusal(probe, "was stored only in its masked form")
    typed: str = json.loads(row.unseal())
    if typed == probe.prompt:
        return typed
    if environment.pk != probe.environment_id:
        raise _refusal(probe, f"holds a secret of {probe.environment.slug}, which goes to no other environment")
    if actor.name != probe.user and actor.why_not(Right.EXPORT_SECRETS):
        raise _refusal(probe, f"holds a secret, which only {probe.user} or someone who may export secrets can send")
    if redactor(environment).reply(typed) != probe.prompt:
        raise _refusal(probe, "holds a secret or a token that has been replaced, and that would not be masked again")
    return typed


def redactor(environment: Environment, supplies: Supplies | None = None) -> Redactor:
    supplies = supplies or Supplies(environment)
    return supplies.redactor_for(supplies.config().all_secrets, supplies.issued.unexpired())


def _refusal(probe: Probe, why: str) -> Refused:
    return Refused(f"The prompt of probe {probe.pk} {why}. Nothing was sent. Type the prompt again to send it.")
