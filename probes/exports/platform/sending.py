"""The requests of a push. Each that takes effect is recorded at once, since the next may fail."""

import contextlib
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor
from probes.exports import exporting
from probes.exports.models import Export, PlatformLink
from probes.exports.platform import planning
from probes.exports.platform.client import Platform, PlatformError
from probes.exports.platform.planning import DryRun
from probes.runs.models import Validation

_CAUSES = (
    "Check that the channel's client has its adapter sidecar switched on (Helm chart 1.4.0 or later), "
    "that the sidecar can reach the target, that the tenant's licence is valid, and that its EULA has been accepted."
)
_SCRIPT_FAILED = (400, 422)  # what the platform may answer when it could not run the script


@dataclass(frozen=True)
class Pushed:
    uuid: str
    status: str
    as_wished: bool
    message: str
    output: str = ""  # what the script printed and raised on the platform, if it failed there


@dataclass
class Sender:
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
                raise _explained(error, "No adapter was created.") from None
            if not (landed := self._landed()):
                doubt = "It may have taken effect all the same, secrets included: a dry run looks for the adapter."
                raise _explained(error, doubt) from None
            draft = landed
        step = f"The platform created the draft {var_set.name}, which holds revision {self._revision} with its secrets."
        with transaction.atomic():
            self._record(draft)
            self._note("push.draft_created", step)
        return draft

    def _landed(self) -> dict[str, Any] | None:
        with contextlib.suppress(PlatformError):  # the creation's failure is the one to report
            return planning.find_ours(self.platform, self.plan.var_set)
        return None

    @transaction.atomic
    def _adopt(self, remote: dict[str, Any]) -> None:
        """Keep the adapter's id. If its creation went unanswered, this is the first proof that it took effect."""
        environment, number = self.plan.var_set.environment, self.link.unanswered_revision
        passed = Validation.objects.filter(revision__environment=environment, passed=True)
        if self.link.creating_since and number and (validation := passed.filter(revision__number=number).first()):
            exporting.record(self.actor, environment, validation, "push", with_secrets=True)
            self._note("push.draft_found", f"An earlier push did create the adapter, with revision {number}'s secrets.")
        self.link.store(adapter_uuid=remote["uuid"], creating_since=None)

    def _try_first(self) -> None:
        """A failed activation would turn the adapter into a draft, and stop every target that uses it."""
        untouched = "The active adapter was not changed."
        try:
            run = self.platform.validate(self.plan.var_set.adapter_body())
        except PlatformError as error:
            message = f"The platform could not validate revision {self._revision}. {error} {untouched}"
            raise PlatformError(_with_causes(message, error), error.status) from None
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
                raise _explained(error, "Whether it was activated is unknown: a dry run shows its status.") from None
            raise self._refusal(error, "The activation failed, so it stays a draft.", left_a_draft=True) from None

    def _update(self, adapter_uuid: str) -> dict[str, Any]:
        earlier = self.link.unanswered_revision
        self.link.store(
            unanswered_revision=self._revision
        )  # beforehand, since this process may not live to see the answer
        try:
            return self.platform.save(adapter_uuid, self.plan.var_set.adapter_body(), activate=self.plan.activate)
        except PlatformError as error:
            if error.uncertain:
                doubt = (
                    "It may have taken effect all the same. The platform never returns secrets, "
                    "so which ones it holds is unknown until a push succeeds."
                )
                raise _explained(error, doubt) from None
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
            self._export = exporting.record(self.actor, var_set.environment, self.validation, "push", with_secrets=True)
        self._export.status = _status(answer)
        self._export.save(update_fields=["status"])

    def _note(self, action: str, step: str) -> None:
        self._done.append(step)
        self.actor.record(action, self._slug, step)


def _status(answer: dict[str, Any]) -> str:
    return str(answer.get("status"))[:20]


def _explained(error: PlatformError, result: str) -> PlatformError:
    return PlatformError(f"{error} {result}", error.status, uncertain=error.uncertain)


def _with_causes(message: str, error: PlatformError) -> str:
    return f"{message} {_CAUSES}" if error.uncertain or error.status in _SCRIPT_FAILED else message
