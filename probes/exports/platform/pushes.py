"""A dry run and a push. Each environment has one adapter, and one target, however often a push is retried."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Refused
from probes.db import processes
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports import gate
from probes.exports.models import Export, PlatformLink
from probes.exports.platform import account, target_plan
from probes.exports.platform.client import Platform, PlatformError
from probes.exports.platform.plan import DryRun, PushOptions, find_ours, look
from probes.exports.platform.target_plan import USABLE, TargetPlan
from probes.exports.varset import Measured, VarSet
from probes.runs.models import Validation

_CAUSES = (
    "Check that the channel's client has its adapter sidecar switched on (Helm chart 1.4.0 or later), "
    "that the sidecar can reach the target, that the tenant's licence is valid, and that its EULA has been accepted."
)
_SCRIPT_FAILED = (400, 422)  # what the platform may answer when it could not run the script
_CONNECTION = ("connection_type", "adapter_uuid")


@dataclass(frozen=True)
class Pushed:
    uuid: str
    status: str
    as_wished: bool
    message: str
    output: str = ""  # what the script printed and raised on the platform, if it failed there


def dry_run(actor: Actor, environment: Environment, wish: PushOptions, *, measured: Measured | None) -> DryRun:
    """It only reads, so it needs no validation: drift matters most when something has changed."""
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
        with _claimed(environment, slow_requests=6 if wish.target else 4) as link:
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
            try:
                pushed = _AdapterSender(actor, platform, plan, link, validation).send()
            except PlatformError as error:
                if plan.target is None:
                    raise
                raise error.before("The target was not pushed.") from None
            return _TargetSender(actor, platform, plan.target, link, pushed).send() if plan.target else pushed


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
def _claimed(environment: Environment, slow_requests: int) -> Iterator[PlatformLink]:
    link, _ = PlatformLink.objects.get_or_create(environment=environment)
    now, row = timezone.now(), PlatformLink.objects.filter(pk=link.pk)
    held = link.claimed_until and link.claimed_until > now and not processes.is_gone(link.process)
    until = now + timedelta(seconds=slow_requests * settings.PLATFORM_SECONDS + 60)
    if held or not row.filter(claimed_until=link.claimed_until).update(claimed_until=until, process=processes.this()):
        raise Conflict(f"Another push of {environment.slug} is under way.")
    try:
        yield row.get()
    finally:
        row.update(claimed_until=None, process="")


@dataclass
class _AdapterSender:
    """The requests of a push. Each that takes effect is recorded at once, since the next may fail."""

    actor: Actor
    platform: Platform
    plan: DryRun
    link: PlatformLink
    validation: Validation
    _done: list[str] = field(default_factory=list, init=False)  # a sentence for each step that took effect
    _export: Export | None = field(default=None, init=False)

    def send(self) -> Pushed:
        try:
            return self._conclude(self._take_steps())
        except PlatformError as error:
            message = " ".join([*self._done, str(error)])
            self.actor.record("push.failed", self._slug, message)
            raise PlatformError(message, error.status, uncertain=error.uncertain, output=error.output) from None

    @property
    def _slug(self) -> str:
        return self.plan.var_set.environment.slug

    @property
    def _revision(self) -> int:
        return self.validation.revision.number

    def _take_steps(self) -> dict[str, Any]:
        """Create as a draft first. That is quick, so the id is stored before the slow activation can time out."""
        plan = self.plan
        if plan.remote is None:
            draft = self._create()
            return self._activate(draft["uuid"]) if plan.activate else draft
        self._adopt(plan.remote)
        if plan.live and plan.activate:
            self._try_first()
        return self._update(plan.remote["uuid"])

    def _create(self) -> dict[str, Any]:
        var_set, earlier = self.plan.var_set, self.link.unanswered_revision
        self.link.store(creating_since=timezone.now(), unanswered_revision=self._revision)
        try:
            draft = self.platform.save(None, var_set.adapter_body(), activate=False)
        except PlatformError as error:
            if not error.uncertain:
                self.link.store(creating_since=None, unanswered_revision=earlier)
                raise error.before("No adapter was created.") from None
            if not (landed := self._landed()):
                doubt = "It may have taken effect all the same, secrets included: a dry run looks for the adapter."
                raise error.before(doubt) from None
            draft = landed
        step = f"The platform created the draft {var_set.name}, which holds revision {self._revision} with its secrets."
        with transaction.atomic():
            self._record(draft)
            self._note("push.draft_created", step)
        return draft

    def _landed(self) -> dict[str, Any] | None:
        with contextlib.suppress(PlatformError):  # the creation's failure is the one to report
            return find_ours(self.platform, self.plan.var_set)
        return None

    @transaction.atomic
    def _adopt(self, remote: dict[str, Any]) -> None:
        """Keep the adapter's id. If its creation went unanswered, this is the first proof that it took effect."""
        environment, number = self.plan.var_set.environment, self.link.unanswered_revision
        passed = Validation.objects.filter(revision__environment=environment, passed=True)
        if self.link.creating_since and number and (validation := passed.filter(revision__number=number).first()):
            gate.record(self.actor, environment, validation, "push", with_secrets=True)
            self._note("push.draft_found", f"An earlier push did create the adapter, with revision {number}'s secrets.")
        self.link.store(adapter_uuid=remote["uuid"], creating_since=None)

    def _try_first(self) -> None:
        """A failed activation would turn the adapter into a draft, and stop every target that uses it."""
        untouched = "The active adapter was not changed."
        try:
            run = self.platform.validate(self.plan.var_set.adapter_body())
        except PlatformError as error:
            message = f"The platform could not validate revision {self._revision}. {error} {untouched}"
            if error.uncertain or error.status in _SCRIPT_FAILED:
                message += f" {_CAUSES}"
            raise PlatformError(message, error.status) from None
        if not run.passed:
            message = f"The platform's validation of revision {self._revision} failed. {untouched} {_CAUSES}"
            raise PlatformError(message, output=run.output)
        self._note("push.validated", f"Revision {self._revision} passed the platform's validation.")

    def _activate(self, adapter_uuid: str) -> dict[str, Any]:
        """For the draft that was just made, which holds the same values whatever comes of this."""
        try:
            return self.platform.save(adapter_uuid, self.plan.var_set.adapter_body(), activate=True)
        except PlatformError as error:
            if error.uncertain:
                raise error.before("Whether it was activated is unknown: a dry run shows its status.") from None
            raise self._refusal(error, "The activation failed, so it stays a draft.", left_a_draft=True) from None

    def _update(self, adapter_uuid: str) -> dict[str, Any]:
        earlier = self.link.unanswered_revision
        self.link.store(unanswered_revision=self._revision)  # first: this process may not live to see the answer
        try:
            return self.platform.save(adapter_uuid, self.plan.var_set.adapter_body(), activate=self.plan.activate)
        except PlatformError as error:
            if error.uncertain:
                doubt = (
                    "It may have taken effect all the same. The platform never returns secrets, "
                    "so which ones it holds is unknown until a push succeeds."
                )
                raise error.before(doubt) from None
            self.link.store(unanswered_revision=earlier)
            result = "The adapter was not updated."
            if self.plan.activate:
                result = f"The activation failed. {result}"
            raise self._refusal(error, result, left_a_draft=self.plan.activate and not self.plan.live) from None

    def _refusal(self, error: PlatformError, result: str, *, left_a_draft: bool) -> PlatformError:
        script_failed = self.plan.activate and error.status in _SCRIPT_FAILED
        reason = f"{error} {_CAUSES}" if script_failed else str(error)
        if left_a_draft:
            self.link.store(activation_failure=reason)
        return PlatformError(f"{result} {reason}", error.status, output=self._failure_output() if script_failed else "")

    def _failure_output(self) -> str:
        """An activation does not say why it failed, but a validation does."""
        with contextlib.suppress(PlatformError):  # the activation's failure is the one to report
            run = self.platform.validate(self.plan.var_set.adapter_body())
            return "" if run.passed else run.output
        return ""

    def _conclude(self, answer: dict[str, Any]) -> Pushed:
        plan, status = self.plan, _status(answer)
        as_wished = status == ("ACTIVE" if plan.activate else "DRAFT")
        not_activated = plan.activate and not as_wished
        message = (
            f"The platform holds revision {self._revision} as {plan.var_set.name} ({answer['uuid']}), "
            f"with status {status}."
        )
        if not_activated:
            message += f" Its own validation failed, so scans cannot use it, but it keeps the secrets. {_CAUSES}"
        with transaction.atomic():
            self._record(answer)
            if not_activated:
                self.link.store(activation_failure=f"The platform's own validation of it failed. {_CAUSES}")
            self.actor.record("pushed", self._slug, f"{message} Targets affected: {plan.targets}.")
        return Pushed(answer["uuid"], status, as_wished, message, self._failure_output() if not_activated else "")

    def _record(self, answer: dict[str, Any]) -> None:
        """The platform has taken this revision. A push leaves one export, however many steps it has."""
        var_set = self.plan.var_set
        self.link.store(
            adapter_uuid=answer["uuid"],
            channel_uuid=var_set.channel or None,
            status=_status(answer),
            revision=self._revision,
            creating_since=None,
            unanswered_revision=None,
            activation_failure="",
        )
        if self._export is None:
            self._export = gate.record(self.actor, var_set.environment, self.validation, "push", with_secrets=True)
        self._export.status = _status(answer)
        self._export.save(update_fields=["status"])

    def _note(self, action: str, step: str) -> None:
        self._done.append(step)
        self.actor.record(action, self._slug, step)


@dataclass
class _TargetSender:
    """The last step of a push: the target, once its adapter is active."""

    actor: Actor
    platform: Platform
    plan: TargetPlan
    link: PlatformLink
    adapter: Pushed
    _done: list[str] = field(default_factory=list, init=False)  # a sentence for each step that took effect

    def send(self) -> Pushed:
        """Return what became of the adapter and the target together. A failure's message begins with the adapter."""
        if not self.adapter.as_wished:
            return self._conclude("The target was not pushed, since it needs an active adapter.", as_wished=False)
        try:
            return self._take_steps()
        except PlatformError as error:
            failed = self._conclude(str(error), as_wished=False)
            raise PlatformError(failed.message, error.status, uncertain=error.uncertain) from None

    def _take_steps(self) -> Pushed:
        plan = self.plan
        if plan.remote is None:
            target = self._create()
            if plan.activate:
                target = self._update(target)
                self._done = [f"The platform created the target {plan.name}."]  # being a draft was only a step
        elif plan.unchanged:
            self._keep(plan.remote)
            return self._conclude(f"The target {plan.name} needed no change, and has status {plan.status}.")
        else:
            target = self._update(plan.remote)

        status, settings = _status(target), target_plan.our_settings(target)
        message = (
            f"The target {plan.name} ({target['uuid']}) uses the adapter, with status {status}. "
            f"Rate limit: {settings.get('rate limit', 'none')}. Multi-turn: {settings['multi-turn']}."
        )
        if not plan.activate:
            return self._conclude(f"{message} To activate it, push again with an industry and a use case.")
        if status == "VALIDATING":
            return self._conclude(f"{message} The platform is still validating it: a dry run shows the result.")
        if status not in USABLE:
            return self._conclude(
                f"{message} The platform did not activate it, so scans cannot use it.", as_wished=False
            )
        return self._conclude(message)

    def _create(self) -> dict[str, Any]:
        """Create as a draft first. That is quick, so the id is stored before the slow validation can time out."""
        name, link = self.plan.name, self.link
        earlier = {"target_uuid": link.target_uuid, "target_name": link.target_name}
        link.store(target_creating_since=timezone.now(), target_uuid=None, target_name=name)
        try:
            draft = self.platform.save_target(None, self.plan.wanted.body(self.adapter.uuid, None), activate=False)
        except PlatformError as error:
            if not error.uncertain:
                link.store(target_creating_since=None, **earlier)
                raise error.after(f"The target {name} was not created.") from None
            if not (landed := self._landed()):
                raise error.after(
                    f"Whether the target {name} was created is unknown: a dry run looks for it."
                ) from None
            draft = landed
        with transaction.atomic():
            self._keep(draft)
            self._note("push.target_created", f"The platform created the target {name} as a draft.")
        return draft

    def _landed(self) -> dict[str, Any] | None:
        with contextlib.suppress(PlatformError):  # the creation's failure is the one to report
            found = target_plan.named(self.platform, self.plan.name)
            return next((target for target in found if target_plan.uses(target, self.adapter.uuid)), None)
        return None

    def _update(self, seen: dict[str, Any]) -> dict[str, Any]:
        """Read it again first: activating the adapter can take minutes, and a PUT would undo an edit made since."""
        plan = self.plan
        step = "updated" if plan.remote else "activated"
        untouched = f"The target {plan.name} was not {step}."
        try:
            remote = self.platform.target(seen["uuid"])
        except PlatformError as error:
            raise error.after(untouched) from None
        if remote is None or any(remote.get(name) != seen.get(name) for name in _CONNECTION):
            raise PlatformError(f"{untouched} It was removed, or connected in another way, during this push.")
        body = plan.wanted.body(self.adapter.uuid, remote)
        try:
            target = self.platform.save_target(remote["uuid"], body, activate=plan.activate)
        except PlatformError as error:
            unknown = f"Whether the target {plan.name} was {step} is unknown: a dry run shows how it stands."
            raise error.after(unknown if error.uncertain else untouched) from None
        with transaction.atomic():
            self._keep(target)
            if plan.foreign:
                self._note("push.target_taken_over", f"It took over {plan.name}, a target that {plan.foreign}.")
        return body | target

    def _keep(self, target: dict[str, Any]) -> None:
        self.link.store(target_uuid=target["uuid"], target_name=self.plan.name, target_creating_since=None)

    def _note(self, action: str, step: str) -> None:
        self._done.append(step)
        self.actor.record(action, self.link.environment.slug, step)

    @transaction.atomic
    def _conclude(self, result: str, *, as_wished: bool = True) -> Pushed:
        self.link.store(target_failure="" if as_wished else result)
        self.actor.record("push.target" if as_wished else "push.target_failed", self.link.environment.slug, result)
        return replace(self.adapter, as_wished=as_wished, message=" ".join([self.adapter.message, *self._done, result]))


def _status(answer: dict[str, Any]) -> str:
    return str(answer.get("status"))[:20]
