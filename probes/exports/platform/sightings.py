"""Looking at what was pushed, for a dry run or the drift check. It changes nothing there, and records what it sees."""

import contextlib
from dataclasses import dataclass
from typing import Any

from probes.core.text import excerpt
from probes.core.wire.redaction import Redactor
from probes.environments.models import Environment
from probes.exports.models import PlatformRecord, Result, Subject
from probes.exports.platform import drift, records
from probes.exports.platform.client import Platform, PlatformError, status_of, uses
from probes.exports.platform.holdings import USABLE
from probes.exports.platform.records import Known
from probes.exports.varset import VarSet, adapter_name
from probes.runs.models import Validation

_WHOLE_ADAPTER = "adapter"


@dataclass(frozen=True)
class Comparison:
    push: int  # the id of its export
    revision: int
    settings: list[str]  # the names of those that differ

    @property
    def is_deleted(self) -> bool:
        return self.settings == [_WHOLE_ADAPTER]


def compare(platform: Platform, environment: Environment) -> Comparison | None:
    """Tell whether the platform still holds what was last pushed, if that is known, whatever was edited here since."""
    look(platform, environment)
    adapter, target = records.of(environment, Subject.ADAPTER), records.of(environment, Subject.TARGET)
    export = environment.exports.filter(format="push").first()
    if adapter.unanswered or adapter.revision is None or export is None:
        return None
    settings = list(adapter.facts.get("differs", ()))
    if adapter.pushed_status == "ACTIVE" and adapter.status != "ACTIVE":
        settings.append("status")
    if target.pushed_status in USABLE and target.status not in USABLE and not target.unanswered:
        settings.append("target")
    return Comparison(export.pk, adapter.revision, settings if adapter.status else [_WHOLE_ADAPTER])


def look(platform: Platform, environment: Environment) -> dict[str, Any] | None:
    """Return the environment's adapter. A platform that will not tell of its targets does not stop a push of that."""
    known = records.of(environment, Subject.ADAPTER)
    adapter = platform.adapter(known.uuid) if known.uuid else None
    if adapter is None:  # the search also raises if the 404 came from a gateway that has lost the whole API
        named = platform.adapters_named(adapter_name(environment))
        adapter = next((found for found in named if str(environment.uid) in str(found.get("description"))), None)
    seen = _sighting(environment, Subject.ADAPTER, adapter)
    if adapter:
        seen.facts = {"differs": _differences(environment, known, adapter)}
    if records.add_sighting(seen, known) and adapter and known.creation:
        passed = Validation.objects.filter(revision__environment=environment, passed=True)
        if validation := passed.filter(revision__number=known.creation.revision or 0).first():
            user = known.creation.user
            environment.exports.create(validation=validation, format="push", with_secrets=True, user=user)
    with contextlib.suppress(PlatformError):
        _look_at_target(platform, environment, adapter["uuid"] if adapter else "")
    return adapter


def _look_at_target(platform: Platform, environment: Environment, adapter_uuid: str) -> None:
    known = records.of(environment, Subject.TARGET)
    candidates = platform.targets_named(known.creation.facts["name"]) if known.creation else []
    if known.uuid:
        ours = platform.target(known.uuid)
        candidates += [ours] if ours else platform.targets_named(known.facts["name"])
    target = next((candidate for candidate in candidates if uses(candidate, adapter_uuid)), None)
    seen = _sighting(environment, Subject.TARGET, target)
    if target:
        seen.facts = target_facts(target, platform.redactor)
    elif adapter_uuid and not (known.uuid or known.creation):  # a scan can use it, but no push may change it
        for other in platform.targets(adapter_uuid=adapter_uuid):
            if status_of(other) in USABLE:
                seen.status, seen.facts = status_of(other), {"made_there": excerpt(str(other.get("name")), 200)}
    records.add_sighting(seen, known)


def target_facts(target: dict[str, Any], redactor: Redactor) -> dict[str, str]:
    metadata, background = target.get("target_metadata") or {}, target.get("target_background") or {}
    verdict = ""
    if status_of(target) in USABLE and metadata.get("multi_turn"):
        verdict = "The platform's multi-turn test passed."
    elif reason := metadata.get("multi_turn_error_message"):
        verdict = f"The platform's multi-turn test failed: “{excerpt(redactor.scrub(str(reason), 4000), 200)}”."
    elif status_of(target) in USABLE and metadata.get("multi_turn") is False:
        verdict = "The platform found no multi-turn support."
    facts = {name: str(background.get(name) or "") for name in ("industry", "use_case")}
    return facts | {"name": str(target.get("name")), "multi_turn": verdict}


def _sighting(environment: Environment, subject: Subject, remote: dict[str, Any] | None) -> PlatformRecord:
    uuid = remote["uuid"] if remote else None
    return PlatformRecord(
        environment=environment, subject=subject, result=Result.SEEN, uuid=uuid, status=status_of(remote)
    )


def _differences(environment: Environment, known: Known, adapter: dict[str, Any]) -> list[str]:
    """Return the settings that are not as they were pushed. A restore can have lost the push to compare with."""
    push = environment.exports.filter(format="push", validation__revision__number=known.revision or 0).first()
    if push is None or adapter["uuid"] != known.uuid:
        return []
    config, channel = push.validation.revision.config(), known.facts.get("channel", "")
    var_set = VarSet(environment, config, with_secrets=False, channel=channel, validated_by=push.validation)
    redactor = Redactor(config.secrets)
    return sorted(redactor.scrub(found.setting) for found in drift.between(adapter, var_set, redactor))
