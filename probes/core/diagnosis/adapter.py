"""Rules for a script that failed or signalled while the wire showed no fault."""

from dataclasses import replace

from probes.core.config import pem
from probes.core.diagnosis import http
from probes.core.diagnosis.evidence import SIGNALS, End, Evidence
from probes.core.diagnosis.finding import Finding, confirmed, likely
from probes.core.diagnosis.target_wordings import MODEL
from probes.core.diagnosis.wording import match
from probes.core.scripts.script import KEY_NAME
from probes.core.text import excerpt
from probes.core.wire.exchange import Exchange

_CONFINED = (
    "ClippyOps lets a script write only in the folder that tempfile gives it, and read only that and Python's own "
    "files. The platform may allow more."
)
_UNLOADABLE = (
    f"Check that {pem.CERTIFICATE} holds the certificate and {pem.KEY} its own private key, both as PEM text. "
    "To take a passphrase off a key, run: openssl pkey -in key.pem"
)
_BY_ENDING = {
    End.INVALID: confirmed("adapter_invalid"),
    End.CRASHED: confirmed("adapter_crashed"),
    End.NETWORK: confirmed("adapter_crashed"),
    End.WRONG_RETURN: confirmed("adapter_wrong_return"),
    End.STATE_TOO_LARGE: confirmed("state_too_large"),
    End.OUTPUT_TOO_LARGE: replace(confirmed("response_too_large"), hop="adapter"),
    End.BUSY_AT_DEADLINE: confirmed("adapter_timeout"),
    End.WAITING_AT_DEADLINE: confirmed("timeout"),
    End.RUNNER_LOST: confirmed("probe_interrupted"),
    End.CONTENT_FILTERED: confirmed("content_filtered"),
    End.RATE_LIMITED: likely("rate_limited").or_else("model_rate_limited"),
}


def failure(evidence: Evidence, main: Exchange | None) -> Finding:
    ending = evidence.ending
    if ending.kind is End.MISSING_KEY:
        missing = confirmed("config_incomplete", f"The script read {excerpt(ending.message)}, which has no value.")
        return replace(missing, setting=ending.message if KEY_NAME.fullmatch(ending.message) else "")
    where, message = ending.hook or "The script", excerpt(ending.message, 400)
    if message.startswith(("SSLError", "OSError")) and "load_cert_chain(" in ending.traceback:
        unloadable = likely("config_incomplete", "The script could not load its client certificate.", message)
        setting = f"secrets.{pem.KEY}" if pem.KEY in evidence.secret_names else ""
        return replace(unloadable, setting=setting, fix=_UNLOADABLE).or_else("adapter_crashed")
    if ending.kind not in SIGNALS:
        confined = message.startswith("PermissionError") or "No usable temporary directory" in message
        lines = [line.strip() for line in ending.traceback.split("\n") if line.startswith("  File ")]
        return _BY_ENDING.get(ending.kind, likely("unknown")).noting(
            message, *lines[-1:], _CONFINED if confined else ""
        )
    finding = _BY_ENDING.get(ending.kind) or _signalled(evidence)
    return finding.noting(f"{where} called raise_{ending.kind}: {message}", *(http.describe(main) if main else ()))


def _signalled(evidence: Evidence) -> Finding:
    ending = evidence.ending
    if ending.kind is End.TARGET_ERROR:
        told = match(MODEL, ending.message[:2000])
        return replace(told, proven=False) if told else likely("unknown").or_else("app_error")
    if ending.hook == "authenticate":
        return likely("client_credentials_rejected").or_else("auth_url_wrong")
    return likely("token_valid_but_rejected" if evidence.has_auth else "api_key_refused").or_else("token_expired")
