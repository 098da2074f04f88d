"""The requests that got a probe's token, which for a cached token were another probe's."""

from probes.core.turn.result import ExchangeResult
from probes.environments.optional import optional
from probes.runs.models import Kind, Probe, TokenRequest
from probes.runs.results import ProbeResult


@optional(None)
def note(probe: Probe, result: ProbeResult) -> None:
    if probe.kind != Kind.DRAFT and "not_stored" not in result and (exchanges := _own(result)):
        row = TokenRequest(revision=probe.revision, exchanges=exchanges)
        TokenRequest.objects.bulk_create(
            [row], update_conflicts=True, update_fields=["exchanges"], unique_fields=["revision"]
        )


def behind(probe: Probe, result: ProbeResult) -> list[ExchangeResult]:
    """Return the requests that must come before those of the probe's last attempt."""
    if not result["attempts"] or result["attempts"][-1]["token"] != "cached":
        return []
    kept = TokenRequest.objects.filter(revision=probe.revision_id).values_list("exchanges", flat=True)
    return _own(result) or kept.first() or []


def _own(result: ProbeResult) -> list[ExchangeResult]:
    fresh = [attempt for attempt in result["attempts"] if attempt["token"] == "fresh"]
    return [
        exchange for attempt in fresh[-1:] for exchange in attempt["exchanges"] if exchange["hook"] == "authenticate"
    ]
