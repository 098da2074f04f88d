"""Comparing a token with what was expected, what was asked for, and what worked before."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from probes.core.config.settings import Expect
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.targets import bundled
from probes.core.targets.target import Target
from probes.core.wire.token import Token

_CLOCK_SKEW = 60
_ACCEPTED_BEFORE = (
    "This endpoint has accepted such a token before, so also check what this environment expects of a token."
)


@dataclass(frozen=True)
class Claim:
    """`state` is passed, failed, or warned where only a default was missed; blank where nothing is expected."""

    name: str
    value: str
    expected: str
    state: str


def compared(token: Token, expect: Expect, profile: str) -> list[Claim]:
    """Return the claims that targets check, each beside its expectation."""

    def row(name: str, has: list[str], needed: list[str], *, missed: str = "failed", note: str = "") -> Claim:
        state = "" if not any(needed) else "passed" if set(needed) <= set(has) else missed
        return Claim(name, " ".join(has), " ".join(needed) + note, state)

    target = bundled.target(profile)
    scopes, default = _scopes_read_by(target, token), target.token.default_scope
    if default and not expect.scope:
        scope = row("scope", scopes, [default], missed="warned", note=f" ({target.title}'s default)")
    else:
        scope = row("scope", scopes, expect.scope.split())
    return [row("iss", token.words("iss"), [expect.issuer]), row("aud", token.words("aud"), [expect.audience]), scope]


def problems(evidence: Evidence) -> list[Finding]:
    """Return what is wrong with the token, the proven first."""
    token = evidence.token
    if token is None:
        return []
    found = [*_shape(token, evidence)]
    if token.jwt:
        found += [*_lifetime(token), *_parties(token, evidence), *_scope(token, evidence)]
    return sorted(found, key=lambda finding: not finding.proven)


def expected_scopes(evidence: Evidence) -> list[str]:
    """The environment's expectation, or the target's default unless this endpoint has shown that it differs."""
    accepted, default = evidence.last_accepted, evidence.target.token.default_scope
    refuted = accepted is not None and accepted.jwt and default not in accepted.words("scope")
    return evidence.expect.scope.split() or ([default] if default and not refuted else [])


def wanted_scopes(evidence: Evidence) -> list[str]:
    """The best that is known of the scopes to ask for."""
    return expected_scopes(evidence) or (evidence.last_accepted.words("scope") if evidence.last_accepted else [])


def all_in_order(evidence: Evidence, token: Token) -> Finding:
    if not token.jwt:
        unread = "The token is not a JWT, so none of its claims could be checked."
        return likely("token_valid_but_rejected", unread).or_else("token_not_jwt", "scope_missing", "audience_mismatch")
    expect, accepted = evidence.expect, evidence.last_accepted
    known = {
        "issuer": ("issuer_mismatch", expect.issuer or accepted),
        "audience": ("audience_mismatch", expect.audience or accepted),
        "scope": ("scope_missing", expected_scopes(evidence) or accepted),
    }
    checked = ["lifetime", *(name for name, (_, basis) in known.items() if basis)]
    unchecked = [f"the {name} (no expectation is set)" for name, (_, basis) in known.items() if not basis]
    return likely(
        "token_valid_but_rejected",
        f"Checked and fine: the token's {_in_words(checked)}.",
        "Its claims match those of the last token that this endpoint accepted." if accepted else "",
        f"Not checked: {', '.join([*unchecked, 'the signature'])}, the target's own settings, "
        "and whether a proxy strips the Authorization header.",
    ).or_else(*(cause for cause, basis in known.values() if not basis), "token_not_sent")


def unchecked_first(finding: Finding, evidence: Evidence) -> Finding:
    """At first set-up there is nothing to compare `iss` and `aud` with, and they are the usual mistakes."""
    token, expect = evidence.token, evidence.expect
    if not (token and token.jwt) or evidence.last_accepted:
        return finding
    parties = {"issuer": ("iss", expect.issuer), "audience": ("aud", expect.audience)}
    unchecked = {name: claim for name, (claim, expected) in parties.items() if not expected}
    if not unchecked:
        return finding
    facts = [
        f"The token's {claim} is {_listed(token.words(claim))}. It is unchecked: no {name} is expected here yet."
        for name, claim in unchecked.items()
    ]
    names = " and ".join(unchecked)
    return replace(
        finding.after(*facts),
        hop="identity",
        setting=f"expect.{next(iter(unchecked))}",
        summary=f"The target refused the token, whose {names} could not be checked.",
        fix=f"First compare the token's {' and '.join(unchecked.values())} with the {names} that the target is set "
        "to accept, and enter what it accepts as this environment's expectation. If there is no difference, "
        "check that the target can reach the provider's signing keys.",
    )


def _shape(token: Token, evidence: Evidence) -> Iterator[Finding]:
    target, signed_with = evidence.target, token.header.get("alg")
    needed = target.token.jwt_algorithm
    if needed and not token.jwt:
        yield confirmed("token_not_jwt", "The token is opaque: it is not three Base64 parts with a JSON header.")
    elif needed and signed_with != needed:
        yield confirmed("token_not_jwt", f"The token is signed with {signed_with}; {target.title} takes {needed}.")
    elif not token.jwt and evidence.last_accepted and evidence.last_accepted.jwt:
        yield likely("token_not_jwt", "The token is opaque; the last one that this endpoint accepted was a JWT.")


def _lifetime(token: Token) -> Iterator[Finding]:
    left, until_valid = token.seconds_until("exp"), token.seconds_until("nbf")
    if left is not None and left <= 0:
        yield Finding("token_expired", left < -_CLOCK_SKEW, (f"By this machine's clock, exp passed {-left:,} s ago.",))
    elif until_valid is not None and until_valid > 1:
        fact = f"By this machine's clock, the token is not valid for another {until_valid:,} s (nbf)."
        yield Finding("token_expired", until_valid > _CLOCK_SKEW, (fact,))


def _parties(token: Token, evidence: Evidence) -> Iterator[Finding]:
    for claim, cause, expected, requested in (
        ("iss", "issuer_mismatch", evidence.expect.issuer, ""),
        ("aud", "audience_mismatch", evidence.expect.audience, evidence.vars.get("audience", "")),
    ):
        has = token.words(claim)
        before = evidence.last_accepted.words(claim) if evidence.last_accepted else []
        fact = f"The token's {claim} is {_listed(has)}"
        if expected:
            # If the endpoint has accepted this very claim, the expectation may be what is wrong.
            doubt = [_ACCEPTED_BEFORE] if before and has == before else []
            if expected not in has:
                yield Finding(cause, not doubt, (f"{fact}; this environment expects {expected}", *doubt))
        elif set(before) - set(has):
            yield likely(cause, f"{fact}; the last token that this endpoint accepted had {_listed(before)}")
        elif requested and requested not in has and not before:
            yield likely(cause, f"{fact}, though {requested} was asked for.")


def _scope(token: Token, evidence: Evidence) -> Iterator[Finding]:
    target, accepted = evidence.target, evidence.last_accepted
    anywhere, has = _scopes(token), _scopes_read_by(target, token)
    asked = evidence.vars.get("scope", "").split()
    before = _scopes(accepted) if accepted else []
    if target.token.default_scope in before:  # it reads that one; the others came along
        before = [target.token.default_scope]
    stated = evidence.expect.scope.split()
    for wanted, basis in (
        (stated, "this environment expects"),
        (before, "the last token that this endpoint accepted had"),
        (expected_scopes(evidence), f"{target.title} by default requires"),
        ([] if before else [scope for scope in asked if not scope.endswith("/.default")], "the adapter asked for"),
    ):
        if missing := [scope for scope in wanted if scope not in has]:
            fact = f"The token's scope is {_listed(has)}; {basis} {' '.join(missing)}."
            if all(scope in anywhere for scope in missing):
                places = [claim for claim in ("scope", "scp", "roles") if missing[0] in str(token.claims.get(claim))]
                held = f"It is in {places[0]}, as {token.claims[places[0]]!r}." if places else ""
                yield Finding("scope_claim_unreadable", bool(stated), (fact, held))
            else:
                dropped = "The provider left it out, though it was asked for."
                why = dropped if missing[0] in asked else f"The adapter asked for {_listed(asked)}, not {missing[0]}."
                doubt = [_ACCEPTED_BEFORE] if stated and accepted and _scopes(accepted) == anywhere else []
                yield Finding("scope_missing", bool(stated) and not doubt, (fact, why, *doubt))
            return
        if stated:
            return


def _scopes(token: Token) -> list[str]:
    return [scope for claim in ("scope", "scp", "roles") for word in token.words(claim) for scope in word.split(",")]


def _scopes_read_by(target: Target, token: Token) -> list[str]:
    if not target.token.reads_scope_string_only:
        return _scopes(token)
    return token.words("scope") if isinstance(token.claims.get("scope"), str) else []


def _listed(values: list[str]) -> str:
    return " ".join(values) or "absent"


def _in_words(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
