"""Requests without credentials, made after a failure to sharpen its diagnosis."""

from collections.abc import Callable, Generator
from dataclasses import replace
from urllib.parse import urlsplit

from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.verdict import Verdict
from probes.core.turn.result import Event
from probes.core.wire.exchange import Exchange
from probes.core.wire.redaction import MASK

Fetch = Callable[[str], Generator[Event, None, Exchange | None]]
_DISCOVERY = "/.well-known/openid-configuration"
_MOST_GUESSES = 6


def look_further(evidence: Evidence, verdict: Verdict, fetch: Fetch) -> Generator[Event, None, Evidence]:
    if not (verdict.finding and (main := verdict.main)):
        return evidence
    address = main.url.partition("?")[0]
    parts = None if MASK in address else urlsplit(address)
    if parts and parts.scheme == "http" and main.status is None and main.failure == "dropped" and not evidence.proxy:
        answer = yield from fetch(f"https://{parts.netloc}/" if parts.port else f"https://{parts.netloc}:80/")
        certificate = answer and answer.failure in ("tls_untrusted", "tls_expired", "tls_wrong_host")
        return replace(evidence, speaks_tls=bool(certificate or (answer and answer.status)))
    if parts and verdict.finding.cause == "auth_url_wrong":
        origin = f"{parts.scheme}://{parts.netloc}"
        for issuer in issuer_paths(parts.path):
            answer = yield from fetch(origin + issuer + _DISCOVERY)
            url = answer.fields.get("token_endpoint") if answer and answer.successful else None
            if isinstance(url, str) and url.isprintable() and url.startswith(origin + "/") and url != main.url:
                return replace(evidence, discovered_url=url)
    return evidence


def listen_to_handshake(evidence: Evidence, verdict: Verdict, shake_hands: Fetch) -> Generator[Event, None, Evidence]:
    """TLS 1.2 has one alert for a missing client certificate and for much else."""
    main = verdict.main
    if not main or main.failure != "tls_handshake_failed" or MASK in (address := main.url.partition("?")[0]):
        return evidence
    answer = yield from shake_hands(f"https://{urlsplit(address).netloc}/")
    asked = answer and answer.failure == "tls_client_cert_required"
    return replace(evidence, asks_for_certificate=True) if asked else evidence


def issuer_paths(path: str) -> list[str]:
    """Return where the issuer may be, given the path that was taken for its token endpoint."""
    segments = [segment for segment in path.removesuffix(_DISCOVERY).split("/") if segment]
    guesses = ["".join(f"/{segment}" for segment in segments[:length]) for length in range(len(segments), -1, -1)]
    if "realms" in segments[:-1]:  # Keycloak, which dropped its /auth prefix in version 17
        realm = f"/realms/{segments[segments.index('realms') + 1]}"
        guesses = [realm, f"/auth{realm}", *(guess for guess in guesses if guess.endswith(realm))]
    return list(dict.fromkeys(guesses))[:_MOST_GUESSES]
