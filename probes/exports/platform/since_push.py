"""Whether the platform still holds what was last pushed, whatever has been edited here since. It only reads."""

from dataclasses import dataclass

from django.utils import timezone

from probes.core.wire.redaction import Redactor
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports.models import Export, PlatformLink
from probes.exports.platform import drift
from probes.exports.platform.client import Platform
from probes.exports.varset import VarSet

_WHOLE_ADAPTER = "adapter"


@dataclass(frozen=True)
class Comparison:
    push: int  # the id of its export
    revision: int
    settings: list[str]  # the names of those that differ

    @property
    def is_deleted(self) -> bool:
        return self.settings == [_WHOLE_ADAPTER]


@dataclass(frozen=True)
class _Push:
    export: int
    revision: int
    adapter: str
    channel: str
    status: str


def compare(platform: Platform, environment: Environment) -> Comparison | None:
    """Return None if there is no push to compare with, or if another one got in the way."""
    if (push := _settled_push(environment)) is None:
        return None
    config = lookup.revision(environment, push.revision).config()
    var_set = VarSet(environment, config, with_secrets=False, channel=push.channel)
    if (remote := platform.adapter(push.adapter)) is None:
        platform.adapters_named(var_set.name)  # this raises if the 404 came from a gateway that has lost the whole API
        settings = [_WHOLE_ADAPTER]
    else:
        redactor = Redactor(config.secrets)
        settings = sorted(redactor.scrub(found.setting) for found in drift.between(remote, var_set, redactor))
        if push.status == "ACTIVE" and remote.get("status") != "ACTIVE":
            settings.append("status")
    return Comparison(push.export, push.revision, settings) if _settled_push(environment) == push else None


def _settled_push(environment: Environment) -> _Push | None:
    """While a push is under way, or has had no answer, it is not known what the platform should hold."""
    link = PlatformLink.of(environment)
    is_under_way = link.claimed_until is not None and link.claimed_until > timezone.now()
    if is_under_way or link.doubt or link.revision is None or link.adapter_uuid is None:
        return None
    export = Export.objects.filter(environment=environment, format="push").values_list("id", flat=True).first()
    return _Push(export or 0, link.revision, str(link.adapter_uuid), str(link.channel_uuid or ""), link.status)
