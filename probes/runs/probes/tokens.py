"""What is remembered of a probe's token: the requests that got it, and the claims that were last accepted."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict

from probes.audit.actors import Actor, Right
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import Refused
from probes.core.turn.attempts import Turn
from probes.core.turn.result import ExchangeResult
from probes.core.wire.token import Token
from probes.db.transactions import optional
from probes.environments import changes
from probes.environments.models import Environment
from probes.environments.plans import Change, Plan
from probes.runs.models import AcceptedToken, Kind, Probe, ProbeResult, TokenRequest


def newly_accepted(turn: Turn) -> Token | None:
    """Return the token of a turn that got a reply, unless it is the one that was last accepted."""
    evidence = turn.attempts[-1].evidence if turn.attempts else None
    if not (evidence and (token := evidence.token)):
        return None
    last = evidence.last_accepted
    return None if last and (last.header, last.claims) == (token.header, token.claims) else token


def note_accepted(probe: Probe, turn: Turn) -> None:
    """Keep the claims of a token that the endpoint accepted, to compare a refused one with."""
    if probe.outcome == Outcome.OK and probe.kind != Kind.CREDENTIALS and (token := newly_accepted(turn)):
        endpoint = _endpoint(probe.environment, turn.config.vars)
        row = AcceptedToken(environment=probe.environment, endpoint=endpoint, token=asdict(token), at=probe.started_at)
        AcceptedToken.objects.bulk_create(
            [row], update_conflicts=True, update_fields=["token", "at"], unique_fields=["endpoint", "environment"]
        )


@optional(None)
def last_accepted(environment: Environment, variables: Mapping[str, str]) -> Token | None:
    """Never another environment's: a diagnosis quotes it, and is read by tokens that are limited to this one."""
    row = AcceptedToken.objects.filter(environment=environment, endpoint=_endpoint(environment, variables)).first()
    return Token(**row.token) if row else None


def adoptable(environment: Environment) -> dict[str, str]:
    """Return the expectations that the last accepted token would change."""
    revision = environment.revision
    if not (token := last_accepted(environment, revision.vars)):
        return {}
    audiences = token.words("aud")
    # Keycloak adds "account" to most tokens; it is seldom the one that a target checks.
    preferred = [revision.settings.get("expect.audience"), revision.vars.get("audience")]
    ranked = [name for name in preferred if name in audiences] + sorted(audiences, key=lambda name: name == "account")
    found = {"expect.issuer": next(iter(token.words("iss")), ""), "expect.audience": next(iter(ranked), "")}
    return {name: value for name, value in found.items() if value and value != revision.settings.get(name)}


def adopt(actor: Actor, environment: Environment, base: int) -> Plan:
    actor.require(Right.to_work_on(environment.tier), environment.slug)
    if not (found := adoptable(environment)):
        raise Refused("There is nothing to adopt: no accepted token differs from the expectations.")
    return changes.save(actor, environment, base, Change(found, reason="adopted from an accepted token"))


def _endpoint(environment: Environment, variables: Mapping[str, str]) -> str:
    return hashlib.sha256(variables.get("endpoint", environment.slug).encode()).hexdigest()


@optional(None)
def note_requests(probe: Probe, result: ProbeResult) -> None:
    """Keep the requests that got a fresh token, for the probes that take it from the cache."""
    if probe.kind != Kind.DRAFT and "not_stored" not in result and (exchanges := _own_requests(result)):
        row = TokenRequest(revision=probe.revision, exchanges=exchanges)
        TokenRequest.objects.bulk_create(
            [row], update_conflicts=True, update_fields=["exchanges"], unique_fields=["revision"]
        )


def requests_behind(probe: Probe, result: ProbeResult) -> list[ExchangeResult]:
    """Return the requests that must come before those of the probe's last attempt."""
    if not result["attempts"] or result["attempts"][-1]["token"] != "cached":
        return []
    kept = TokenRequest.objects.filter(revision=probe.revision_id).values_list("exchanges", flat=True)
    return _own_requests(result) or kept.first() or []


def _own_requests(result: ProbeResult) -> list[ExchangeResult]:
    fresh = [attempt for attempt in result["attempts"] if attempt["token"] == "fresh"]
    return [
        exchange for attempt in fresh[-1:] for exchange in attempt["exchanges"] if exchange["hook"] == "authenticate"
    ]
