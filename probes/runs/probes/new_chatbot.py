"""Adding a chatbot from a captured request. Only the script and its values are stored, never the capture."""

from dataclasses import replace

from django.conf import settings
from django.db import transaction

from probes.adapters import versions
from probes.audit.actors import Actor, Right
from probes.core.capture.draft import Draft
from probes.core.capture.formats.captured import Response
from probes.core.capture.request.blueprint import Role
from probes.core.config.settings import Config
from probes.core.errors import Invalid, Refused, Unconfirmed
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.core.turn.result import Result, outcome_label
from probes.environments import applications, changes, lookup
from probes.environments.models import Environment, Tier
from probes.environments.plans import Change
from probes.runs.probes import capacity

_REASON = "made from a captured request"


class NoAnswer(Refused):
    """The request was sent, and what came back holds no reply to pick."""

    code = "no_answer"

    def __init__(self, result: Result, draft: Draft) -> None:
        self.result, self.doubt = result, _doubt(result, draft)
        found = result["diagnosis"]
        why = f"{found['summary']} ({found['cause']}) {found['fix']}" if found else outcome_label(result["outcome"])
        super().__init__(f"The request got no reply. {why} {self.doubt}".strip())


class WouldReplace(Unconfirmed):
    def __init__(self, replaced: str) -> None:
        self.replaced = replaced
        super().__init__(f"{replaced} Choose another name, or confirm.")


def read(actor: Actor, text: str, prompt: str) -> Draft:
    actor.require(Right.WORK, "a captured request")
    return Draft.from_text(text, prompt)


def send_once(actor: Actor, draft: Draft, *, confirmed: bool) -> Draft:
    """Send the captured prompt again, with no retries, and return the draft with the answer."""
    actor.require(Right.WORK, "a captured request")
    requests = ", then ".join(f"{step.method} {step.url}" for step in draft.blueprint.steps)
    if draft.missing:
        raise Invalid(f"The capture has no value for {', '.join(draft.missing)}, so the request cannot be sent.")
    if not confirmed:
        raise Unconfirmed(f"To find the reply, ClippyOps would send {requests}, with the captured credentials.")
    config = Config(versions.draft("", draft.sending_script), draft.vars, draft.secrets, connection=draft.connection)
    here = capacity.here()
    resources = TurnResources(here.launcher, allowlist=settings.ALLOWED_NETWORKS, stopping=here.stopping)
    turn = Turn(config, Ask(draft.prompt, attempts=1), resources)
    here.take()
    try:
        actor.record("capture.sent", detail=requests)
        for _ in turn.events():
            pass
    finally:
        here.give_back()
    # This script returns the whole response, which a probe would count as a fault. Only the response matters here.
    exchange, body = turn.verdict.main, turn.result["adapter_output"]
    if not (exchange and exchange.status and body):
        raise NoAnswer(turn.result, draft)
    answered = replace(draft, answer=Response(exchange.status, tuple(exchange.headers), body))
    if turn.verdict.on_wire and not answered.shows_reply:
        raise NoAnswer(turn.result, draft)
    return answered


def save(
    actor: Actor, draft: Draft, name: str, slug: str, tier: str = "", *, confirmed: bool = False, application: str = ""
) -> Environment:
    """Store the adapter and its environment, both or neither. `confirmed` lets it replace what has those names.

    A new environment is on `tier`, or else on dev. One that exists keeps its tier unless another is given.
    Likewise, a new one is in `application`, or else in one that is named after the adapter.
    """
    name, slug, source = name.strip().lower(), slug.strip().lower(), draft.script
    environment = lookup.environments().filter(slug=slug).first() if slug.isprintable() else None
    actor.require(versions.right_to_generate(actor, name), name)
    for touched in (tier, environment.tier if environment else tier):
        actor.require(Right.to_work_on(touched), slug)
    application = application.strip()
    if environment and application:
        applications.require_right_to_move(actor, environment, application)
    base = versions.newest_number(name)
    if not confirmed:
        _refuse_to_replace(name, source, base, environment)
    with transaction.atomic():
        version = versions.save_generated(actor, name, source, base)
        change = Change(draft.settings, tier or None, version, _REASON)
        if not environment:
            return changes.create(actor, slug, tier or Tier.DEV, version, change, application=application or name)
        changes.save(actor, environment, environment.revision.number, change, confirmed=confirmed)
        if application:
            applications.move(actor, environment, application)
    return environment


def _doubt(result: Result, draft: Draft) -> str:
    """Name the guess that may be why the target refused a request that it once took."""
    made_up = [part.id for part in draft.blueprint.parts if part.role in (Role.CONVERSATION_UUID, Role.MESSAGE_UUID)]
    if not made_up or result["status"] not in (400, 403, 404, 409, 422):
        return ""
    return (
        f"A new UUID was sent for {', '.join(made_up)}. If it is the server that makes this id, "
        "have the script send the previous answer's id (carried), or use a HAR of a whole conversation."
    )


def _refuse_to_replace(name: str, source: str, newest: int, environment: Environment | None) -> None:
    replaced = []
    if versions.is_newest(name, source):
        replaced.append(f"There is an adapter {name} already, with this same script, so it would stay at v{newest}.")
    elif newest:
        replaced.append(f"There is an adapter {name} already, and this script would become its newest version.")
    if environment and (environment.revision.settings or environment.revision.stored_secrets):
        replaced.append(
            f"The environment {environment.slug} has settings already, and would get this adapter and its values. "
            "Its earlier revisions are kept."
        )
    if replaced:
        raise WouldReplace(" ".join(replaced))
