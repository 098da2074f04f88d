"""Comparing a token with what was expected, what was asked for, and what worked before."""

from collections.abc import Iterator
from dataclasses import dataclass

from probes.core.config.settings import Expect
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.targets.clippy import SCOPE
from probes.core.wire.token import Token

_CLOCK_SKEW = 60
_ACCEPTED_BEFORE = "This endpoint has accepted such a token before, so check the expectation too."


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

    scopes = _scopes_read_by(profile, token)
    return [
        row("iss", token.words("iss"), [expect.issuer]),
        row("aud", token.words("aud"), [expect.audience]),
        row("scope", scopes, [SCOPE], missed="warned", note=" (Clippy's default)")
        if profile == "clippy" and not expect.scope
        else row("scope", scopes, expect.scope.split()),
    ]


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
    """The environment's expectation, or Clippy's default unless this endpoint has shown that it differs."""
    accepted = evidence.last_accepted
    refuted = accepted is not None and accepted.jwt and SCOPE not in accepted.words("scope")
    return evidence.expect.scope.split() or ([SCOPE] if evidence.profile == "clippy" and not refuted else [])


def all_in_order(evidence: Evidence, token: Token) -> Finding:
    if not token.jwt:
        unread = "The token is opaque, so none of its claims could be checked."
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
        f"In order: the token's {', '.join(checked)}.",
        "Its claims match those of the last token that this endpoint accepted." if accepted else "",
        f"Not checked: {', '.join([*unchecked, 'the signature'])}, the target's own settings, "
        "and whether a proxy strips the Authorization header.",
    ).or_else(*(cause for cause, basis in known.values() if not basis), "token_not_sent")


def _shape(token: Token, evidence: Evidence) -> Iterator[Finding]:
    if evidence.profile == "clippy" and not token.jwt:
        yield confirmed("token_not_jwt", "The token is opaque: it is not three Base64 parts with a JSON header.")
    elif evidence.profile == "clippy" and token.header.get("alg") != "RS256":
        yield confirmed("token_not_jwt", f"The token is signed with {token.header.get('alg')}; Clippy takes RS256.")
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
    clippy, accepted = evidence.profile == "clippy", evidence.last_accepted
    anywhere, has = _scopes(token), _scopes_read_by(evidence.profile, token)
    asked = evidence.vars.get("scope", "").split()
    before = _scopes(accepted) if accepted else []
    if clippy and SCOPE in before:  # Clippy reads one scope; the others came along
        before = [SCOPE]
    stated = evidence.expect.scope.split()
    for wanted, basis in (
        (stated, "this environment expects"),
        (before, "the last token that this endpoint accepted had"),
        (expected_scopes(evidence), "Clippy by default requires"),
        ([] if before else [it for it in asked if not it.endswith("/.default")], "the adapter asked for"),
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
    return [it for claim in ("scope", "scp", "roles") for word in token.words(claim) for it in word.split(",")]


def _scopes_read_by(profile: str, token: Token) -> list[str]:
    """Clippy reads `scope` alone, and only as a string."""
    if profile != "clippy":
        return _scopes(token)
    return token.words("scope") if isinstance(token.claims.get("scope"), str) else []


def _listed(values: list[str]) -> str:
    return " ".join(values) or "absent"
