"""A dry run and a push. Each environment has one adapter, and one target, however often a push is retried."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Refused
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports import gate
from probes.exports.models import Action, Export, PushClaim, Result, Subject
from probes.exports.platform import account, holdings, records, sightings, target_plan
from probes.exports.platform.client import Platform, PlatformError, status_of
from probes.exports.platform.holdings import SPARE, USABLE
from probes.exports.platform.plan import DryRun, PushOptions, look
from probes.exports.platform.target_plan import TargetPlan
from probes.exports.varset import Measured, VarSet
from probes.runs.models import Validation

_CAUSES = (
    "Check that the channel's client has its adapter sidecar switched on (Helm chart 1.4.0 or later), "
    "that the sidecar can reach the target, that the tenant's licence is valid, and that its EULA has been accepted."
)
_SCRIPT_FAILED = (400, 422)  # what the platform may answer when it could not run the script
_CONNECTION = ("connection_type", "adapter_uuid")
_NOT_DONE = {
    Action.CREATE: "The {} was not created.",
    Action.ACTIVATE: "The {} was not activated.",
    Action.UPDATE: "The {} was not updated.",
    Action.REPLACE: "The old {} was not deleted, and keeps its credentials.",
    Action.TRY: "The trial on the platform did not pass, so the active {} was not changed.",
}

_Remote = dict[str, Any]


@dataclass(frozen=True)
class Pushed:
    uuid: str
    status: str
    as_wished: bool
    message: str
    output: str = ""  # what the script printed and raised on the platform, if it failed there


def dry_run(actor: Actor, environment: Environment, wish: PushOptions, *, measured: Measured | None) -> DryRun:
    """It changes nothing there, so it needs no validation: drift matters most when something has changed."""
    with _connected(actor, environment, measured) as (platform, var_set):
        return look(platform, var_set, wish)


def push(
    actor: Actor,
    environment: Environment,
    wish: PushOptions,
    fingerprint: str,
    *,
    measured: Measured | None,
    confirmed: bool = False,
) -> Pushed:
    """`confirmed` lets out a script that has not passed its drill."""
    with _connected(actor, environment, measured) as (platform, var_set):
        gate.gate(environment)
        with _claimed(environment, slow_requests=8 if wish.target else 4):
            plan = look(platform, var_set, wish)
            if plan.obstacle:
                raise Refused(plan.obstacle)
            if plan.fingerprint != fingerprint:
                raise Conflict("The environment or the platform has changed since the dry run. Look at it again.")
            plan.drill.require_pass(confirmed=confirmed)
            validation = gate.gate(lookup.environment(environment.slug), environment.revision.number)
            if replace(var_set, validated_by=validation).vars != var_set.vars:
                raise Conflict("A validation has changed the vars since the dry run. Look at it again.")
            gate.audit(actor, "push.started", "push", validation, plan.drill)
            return _Push(actor, environment, platform, plan, validation).send()


@contextlib.contextmanager
def _connected(actor: Actor, environment: Environment, measured: Measured | None) -> Iterator[tuple[Platform, VarSet]]:
    actor.require(Right.OPERATE, environment.slug)
    passed = Validation.objects.filter(revision__environment=environment, passed=True)
    last = passed.order_by("-revision__number", "-id").first()  # a dry run may have only an earlier revision's
    var_set = VarSet(
        environment, environment.revision.config(), with_secrets=True, measured=measured, validated_by=last
    )
    with contextlib.closing(Platform(account.current(), var_set.config.secrets)) as platform:
        yield platform, var_set


@contextlib.contextmanager
def _claimed(environment: Environment, slow_requests: int) -> Iterator[None]:
    claim, _ = PushClaim.objects.get_or_create(environment=environment)
    if not claim.claim(timedelta(seconds=slow_requests * settings.PLATFORM_SECONDS + 60)):
        raise Conflict(f"Another push of {environment.slug} is under way.")
    try:
        yield
    finally:
        claim.release()


@dataclass
class _Push:
    """The requests of a push. Its result is read from their records, like everything else that is said of it."""

    actor: Actor
    environment: Environment
    platform: Platform
    plan: DryRun
    validation: Validation
    began: datetime = field(default_factory=timezone.now)

    def send(self) -> Pushed:
        plan, target = self.plan, self.plan.target
        self._record(Subject.ADAPTER, Result.ASKED, facts={"channel": plan.var_set.channel})
        if target:
            asked = {"name": target.name, "industry": target.wanted.industry, "use_case": target.wanted.use_case}
            self._record(Subject.TARGET, Result.ASKED, facts=asked | {"take_over": target.take_over})
        skipped = "The target was not pushed." if target else ""
        with self._reporting("push.failed", skipped):
            adapter = self._send_adapter()
        uuid, status = adapter["uuid"], status_of(adapter)
        sent = f"{plan.var_set.name} ({uuid}) has status {status}."
        self.actor.record("pushed", self.environment.slug, f"{self._account(sent)} Targets affected: {plan.targets}.")
        if status != ("ACTIVE" if plan.activate else "DRAFT"):
            return Pushed(uuid, status, False, self._account(sent, skipped), self._failure_output())
        if target is None:
            return Pushed(uuid, status, True, self._account(sent))
        with self._reporting("push.target_failed"):
            remote = self._send_target(target, uuid)
        as_wished = not target.activate or status_of(remote) in (*USABLE, "VALIDATING")
        message = self._account(sent, _outcome(target, remote))
        self.actor.record("push.target" if as_wished else "push.target_failed", self.environment.slug, message)
        return Pushed(uuid, status, as_wished, message)

    def _account(self, *details: str) -> str:
        held = holdings.of(self.environment)
        return " ".join(filter(None, (held.problem, held.statement, *details)))

    @contextlib.contextmanager
    def _reporting(self, action: str, *details: str) -> Iterator[None]:
        try:
            yield
        except PlatformError as error:
            message = self._account(*details)
            self.actor.record(action, self.environment.slug, message)
            output = error.output or (self._failure_output() if action == "push.failed" and self._ran(error) else "")
            raise PlatformError(message, error.status, uncertain=error.uncertain, output=output) from None

    def _record(self, subject: Subject, result: Result, **fields: Any) -> None:
        number, user = self.validation.revision.number, self.actor.name
        records.add(self.environment, subject=subject, result=result, revision=number, user=user, **fields)

    def _step(self, subject: Subject, action: Action, request: Callable[[], _Remote], name: str = "") -> _Remote:
        """The request is stored first, since this process may not live to see the answer."""
        self._record(subject, Result.SENT, action=action, facts={"name": name})
        try:
            answer = request()
        except PlatformError as error:
            failure = f"{error} {_CAUSES}" if subject is Subject.ADAPTER and self._ran(error) else str(error)
            if action is Action.TRY or not error.uncertain:
                failure = f"{_NOT_DONE[action].format(f'{subject} {name}'.strip())} {failure}"
            result = Result.UNKNOWN if error.uncertain else Result.REFUSED
            self._record(subject, result, action=action, facts={"name": name}, failure=failure)
            if action is Action.CREATE and error.uncertain and (landed := self._landed(subject)):
                return landed
            if error.status in (None, 404) and not error.uncertain:  # it may have been removed during this push
                with contextlib.suppress(PlatformError):
                    sightings.look(self.platform, self.environment)
            raise
        self._done(subject, action, answer)
        return answer

    @transaction.atomic
    def _done(self, subject: Subject, action: Action, answer: _Remote) -> None:
        facts, failure, status = {"channel": self.plan.var_set.channel}, "", status_of(answer)
        if subject is Subject.TARGET:
            facts = sightings.target_facts(answer, self.platform.redactor)
        elif action is not Action.TRY:
            self._exported(status)
            if self.plan.activate and action is not Action.CREATE and status != "ACTIVE":
                failure = f"The adapter was not activated: the platform's own validation failed. {_CAUSES}"
        self._record(
            subject, Result.DONE, action=action, uuid=answer["uuid"], status=status, facts=facts, failure=failure
        )
        if action is Action.CREATE:
            created = "push.draft_created" if subject is Subject.ADAPTER else "push.target_created"
            self.actor.record(created, self.environment.slug, f"The platform created the {subject} as a draft.")

    def _exported(self, status: str) -> None:
        """A push leaves one export, however many steps it has. A look that found its draft may have made it."""
        export = Export.objects.filter(environment=self.environment, format="push", at__gte=self.began)
        if not export.exists():
            gate.record(self.actor, self.validation, "push", with_secrets=True)
        export.update(status=status)

    def _landed(self, subject: Subject) -> _Remote | None:
        """Return what an unanswered request has created, if it can be found."""
        with contextlib.suppress(PlatformError):  # the creation's failure is the one to report
            adapter = sightings.look(self.platform, self.environment)
            if (known := records.of(self.environment, subject)).creation or not known.uuid:
                return None
            return adapter if subject is Subject.ADAPTER else self.platform.target(known.uuid)
        return None

    def _send_adapter(self) -> _Remote:
        """Create as a draft first. That is quick, so the id is stored before the slow activation can time out."""
        plan, body = self.plan, self.plan.var_set.adapter_body()

        def save(action: Action, uuid: str | None, *, activate: bool) -> _Remote:
            return self._step(Subject.ADAPTER, action, lambda: self.platform.save(uuid, body, activate=activate))

        if plan.remote is None:
            draft = save(Action.CREATE, None, activate=False)
            if not plan.activate:
                return draft
            self._exported("")
            return save(Action.ACTIVATE, draft["uuid"], activate=True)
        if plan.live and plan.activate:  # a failed activation would make it a draft, and stop every target that uses it
            self._step(Subject.ADAPTER, Action.TRY, self._try)
        return save(Action.UPDATE, plan.remote["uuid"], activate=plan.activate)

    def _try(self) -> _Remote:
        run = self.platform.validate(self.plan.var_set.adapter_body())
        if not run.passed:
            raise PlatformError(f"The script failed there. {_CAUSES}", output=run.output)
        return self.plan.remote or {}

    def _ran(self, error: PlatformError) -> bool:
        """Whether the platform may have refused the adapter because it could not run the script."""
        return self.plan.activate and error.status in _SCRIPT_FAILED

    def _failure_output(self) -> str:
        """An activation does not say why it failed, but a validation does."""
        with contextlib.suppress(PlatformError):  # the activation's failure is the one to report
            run = self.platform.validate(self.plan.var_set.adapter_body()) if self.plan.activate else None
            return run.output if run and not run.passed else ""
        return ""

    def _send_target(self, plan: TargetPlan, adapter_uuid: str) -> _Remote:
        def step(action: Action, request: Callable[[], _Remote], suffix: str = "") -> _Remote:
            return self._step(Subject.TARGET, action, request, plan.name + suffix)

        def create(suffix: str = "") -> _Remote:
            body = plan.wanted.body(adapter_uuid, plan.remote)
            body["name"] += suffix
            return step(Action.CREATE, lambda: body | self.platform.save_target(None, body, activate=False), suffix)

        def save(seen: _Remote, suffix: str = "") -> _Remote:
            body = plan.wanted.body(adapter_uuid, self._read_again(seen))
            body["name"] += suffix
            return body | self.platform.save_target(seen["uuid"], body, activate=plan.activate)

        def delete(old: _Remote, new: _Remote) -> _Remote:
            self.platform.delete_target(self._read_again(old)["uuid"])
            return new

        if (old := plan.remote) is None:
            draft = create()
            return step(Action.ACTIVATE, lambda: save(draft)) if plan.activate else draft
        if plan.unchanged:
            self._done(Subject.TARGET, Action.UPDATE, old)
            return old
        kept = old
        if plan.replaces:  # the old one goes only once the new one works
            spare = plan.spare or create(SPARE)
            if plan.activate:
                spare = step(Action.ACTIVATE, lambda: save(spare, SPARE), SPARE)
                if status_of(spare) not in USABLE:
                    return spare
            kept = step(Action.REPLACE, lambda: delete(old, spare))
        saved = step(Action.UPDATE, lambda: save(kept))
        if plan.foreign:
            self.actor.record("push.target_taken_over", self.environment.slug, f"{plan.name}, which {plan.foreign}")
        return saved

    def _read_again(self, seen: _Remote) -> _Remote:
        """Activating the adapter can take minutes, and a PUT would undo an edit that was made since."""
        try:
            remote = self.platform.target(seen["uuid"])
        except PlatformError as error:
            raise PlatformError(str(error), error.status) from None  # nothing was sent, so nothing is in doubt
        if remote is None or any(remote.get(name) != seen.get(name) for name in _CONNECTION):
            raise PlatformError("It was removed, or connected in another way, during this push.")
        return remote


def _outcome(plan: TargetPlan, target: _Remote) -> str:
    if plan.unchanged:
        return f"The target {plan.name} needed no change."
    if str(target.get("name")).endswith(SPARE):
        return f"The old target {plan.name} was not deleted, since the new one is not active. Push again."
    settings = target_plan.our_settings(target)
    taken = f"It took over a target that {plan.foreign}. " if plan.foreign else ""
    return f"{taken}Rate limit: {settings.get('rate limit', 'none')}. Multi-turn: {settings['multi-turn']}."
