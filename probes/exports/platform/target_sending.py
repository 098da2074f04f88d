"""The last step of a push: the target, once its adapter is active."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import transaction
from django.utils import timezone

from probes.audit.actors import Actor
from probes.exports.models import PlatformLink
from probes.exports.platform import target_body, target_planning
from probes.exports.platform.client import Platform, PlatformError
from probes.exports.platform.sending import Pushed
from probes.exports.platform.target_planning import USABLE, TargetPlan

_CONNECTION = ("connection_type", "adapter_uuid")


@dataclass
class TargetSender:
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

        status, settings = str(target.get("status"))[:20], target_body.our_settings(target)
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
            found = target_planning.named(self.platform, self.plan.name)
            return next((target for target in found if target_body.uses(target, self.adapter.uuid)), None)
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
