"""Adding a chatbot from its address or a captured request. The capture itself is never stored."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from django.conf import settings
from django.db import transaction

from probes.adapters import versions
from probes.adapters.models import Version
from probes.audit.actors import Actor, Right
from probes.core.capture import address
from probes.core.capture.draft import Draft
from probes.core.capture.formats import registry
from probes.core.capture.formats.captured import Response
from probes.core.capture.known_app import KnownApp
from probes.core.capture.request.blueprint import Role
from probes.core.config import values
from probes.core.config.settings import Config, Connection
from probes.core.errors import Invalid, Refused, Unconfirmed
from probes.core.turn.attempts import Ask, Turn, TurnResources
from probes.core.turn.result import Result, outcome_label
from probes.core.wire import urls
from probes.core.wire.redaction import Redactor
from probes.environments import applications, changes, lookup
from probes.environments.models import Environment, Tier
from probes.environments.plans import Change
from probes.runs.probes import capacity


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


def recognise(actor: Actor, text: str, given: Mapping[str, str], ca_bundle: str = "") -> KnownApp | None:
    """Return the app that made this capture, if a bundled adapter speaks to it. Nothing is sent."""
    actor.require(Right.WORK, "a captured request")
    if not (app := KnownApp.in_capture(registry.read(text))):
        return None
    return replace(app, given=given, connection=replace(app.connection, ca_bundle=_trusted(ca_bundle)))


def discover(actor: Actor, url: str, given: Mapping[str, str], ca_bundle: str = "") -> KnownApp:
    """Ask an address what it is, with the vars and secrets that the user has given. No prompt is sent."""
    actor.require(Right.WORK, "an address")
    url, connection = address.clean(url), Connection(_trusted(ca_bundle))
    keys = Redactor({key: key for key in urls.keys_in(url)} if urls.holds_key(url) else {})
    actor.record("address.asked", detail=keys.reply(url.partition("?")[0]))
    return address.discover(url, given, connection, lambda config, ask: _run(config, ask).result)


def answer(actor: Actor, app: KnownApp, answers: Mapping[str, str]) -> KnownApp:
    """Return the app with these answers to its questions. They may lead to others."""
    given = {**app.given, **answers}
    if app.url and given != app.given:
        return discover(actor, app.url, given, app.connection.ca_bundle)
    return replace(app, given=given)


def send_once(actor: Actor, draft: Draft, *, confirmed: bool) -> Draft:
    """Send the captured prompt again, and return the draft with the answer. A guess at the reply is then proved."""
    _require_leave_to_send(actor, draft, confirmed=confirmed)
    draft, answer = _answered(actor, draft, draft.prompt)
    draft = replace(draft, answer=answer, second_answer=None)
    with suppress(NoAnswer):  # the guess then stays one, and the first answer is kept
        return prove(actor, draft, confirmed=True)
    return draft


def prove(actor: Actor, draft: Draft, *, confirmed: bool) -> Draft:
    """Where the reply's place is a guess, send a second prompt, and return the draft with its answer."""
    if not draft.is_a_guess:
        return draft
    _require_leave_to_send(actor, draft, confirmed=confirmed)
    draft, answer = _answered(actor, draft, draft.second_prompt)
    return replace(draft, second_answer=answer)


def save(
    actor: Actor,
    draft: Draft | KnownApp,
    name: str,
    slug: str,
    tier: str = "",
    *,
    confirmed: bool = False,
    application: str = "",
) -> Environment:
    """Store the adapter and its environment, both or neither. `confirmed` lets it replace what has those names.

    A new environment is on `tier`, or else on dev. One that exists keeps its tier unless another is given.
    Likewise, a new one is in `application`, or else in one that is named `name`.
    A known app's environment is on its bundled adapter, so no other is stored.
    """
    shipped = _bundled_version(draft) if isinstance(draft, KnownApp) else None
    name, source = name.strip().lower(), draft.script
    slug = slug.strip().lower() or name
    environment = lookup.environments().filter(slug=slug).first() if slug.isprintable() else None
    actor.require(Right.WORK if shipped else versions.right_to_generate(actor, name), name)
    for touched in (tier, environment.tier if environment else tier):
        actor.require(Right.to_work_on(touched), slug)
    application = application.strip()
    if environment and application:
        applications.require_right_to_move(actor, environment, application)
    base = 0 if shipped else versions.newest_number(name)
    if not confirmed:
        _refuse_to_replace(name, source, base, environment)
    with transaction.atomic():
        version = shipped or versions.save_generated(actor, name, source, base)
        source_of_it = "its address" if isinstance(draft, KnownApp) and draft.url else "a captured request"
        change = Change(draft.settings, tier or None, version, f"made from {source_of_it}")
        if not environment:
            return changes.create(actor, slug, tier or Tier.DEV, version, change, application=application or name)
        changes.save(actor, environment, environment.revision.number, change, confirmed=confirmed)
        if application:
            applications.move(actor, environment, application)
    return environment


def _require_leave_to_send(actor: Actor, draft: Draft, *, confirmed: bool) -> None:
    actor.require(Right.WORK, "a captured request")
    if draft.missing:
        raise Invalid(f"The capture has no value for {', '.join(draft.missing)}, so the request cannot be sent.")
    if not confirmed:
        raise Unconfirmed(f"To find the reply, ClippyOps would send {_requests(draft)}, with the captured credentials.")


def _requests(draft: Draft) -> str:
    return ", then ".join(f"{step.method} {step.url}" for step in draft.steps)


def _answered(actor: Actor, draft: Draft, prompt: str) -> tuple[Draft, Response]:
    """Return the draft that was answered, which may start a conversation in another way."""
    try:
        return draft, _answer_to(actor, draft, prompt)
    except NoAnswer as refusal:
        for other in draft.other_ways if refusal.doubt else ():
            with suppress(NoAnswer):
                return other, _answer_to(actor, other, prompt)
        raise


def _answer_to(actor: Actor, draft: Draft, prompt: str) -> Response:
    """It is asked in a new conversation, with no retries."""
    script = versions.draft("", draft.sending_script)
    config = Config(script, draft.vars, draft.secrets, connection=draft.capture.connection)
    actor.record("capture.sent", detail=_requests(draft))
    turn = _run(config, Ask(prompt, attempts=1))
    # This script returns the whole response, which a probe would count as a fault. Only the response matters here.
    body = turn.result["adapter_output"]
    exchange = turn.attempts[-1].evidence.exchanges[-1] if body and draft.blueprint.wait else turn.verdict.main
    if not (exchange and exchange.status and body):
        raise NoAnswer(turn.result, draft)
    response = Response(exchange.status, tuple(exchange.headers), body)
    if turn.verdict.on_wire and not replace(draft, answer=response).shows_reply:
        raise NoAnswer(turn.result, draft)
    return response


def _run(config: Config, ask: Ask) -> Turn:
    here = capacity.here()
    turn = Turn(config, ask, TurnResources(here.launcher, allowlist=settings.ALLOWED_NETWORKS, stopping=here.stopping))
    here.take()
    try:
        for _ in turn.events():
            pass
    finally:
        here.give_back()
    return turn


def _trusted(ca_bundle: str) -> str:
    try:
        return values.clean_ca_bundle(ca_bundle)
    except Invalid as error:
        raise Invalid({"ca_bundle": str(error)}) from None


def _bundled_version(app: KnownApp) -> Version | None:
    """An older upload may have the adapter's name. The script is then stored as a generated one is."""
    app.require_complete()
    version = versions.find(app.adapter)
    return version if version.adapter.bundled else None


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
    if newest and versions.is_newest(name, source):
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
