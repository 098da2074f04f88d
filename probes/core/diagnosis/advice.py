"""Making a cause's general fix particular: the value to set, the field to set it in, and the target's own advice."""

from dataclasses import replace
from urllib.parse import urlsplit

from probes.core.diagnosis import claims
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.evidence import Evidence
from probes.core.diagnosis.finding import Finding
from probes.core.wire.exchange import Exchange
from probes.core.wire.redaction import is_credential

_OTHER_SCHEME = {"http": "https", "https": "http", "ws": "wss", "wss": "ws"}
_OTHER_AUTH_METHOD = {"post": "basic", "basic": "post"}
_ABOUT_THE_KEY = ("api_key_refused", "model_auth_failed")


def added_to(finding: Finding, evidence: Evidence, main: Exchange | None) -> Finding:
    setting = _setting(finding, evidence)
    name = setting.partition(".")[2]
    value = finding.suggestion or _value(finding.cause, evidence, evidence.vars.get(name, ""), main)
    if not setting.startswith("vars.") or value == evidence.vars.get(name):
        value = ""
    sentences = [
        f"Set {name} to {value}." if value else "",
        finding.fix or CAUSES[finding.cause].fix,
        evidence.target.advice.get(finding.cause, ""),
    ]
    fix = " ".join(filter(None, sentences))
    return replace(finding, setting=setting, links_to_setting=bool(setting), suggestion=value, fix=fix)


def _setting(finding: Finding, evidence: Evidence) -> str:
    """The catalogue names the bundled scripts' keys. Another script is linked only to a key that it has."""
    if finding.setting and finding.cause == "config_incomplete":
        return finding.setting
    setting = finding.setting or CAUSES[finding.cause].setting
    behind_an_app = bool(evidence.target.dialect) and not evidence.target.serves_model
    if finding.cause in _ABOUT_THE_KEY and not behind_an_app:
        keys = [name for name in evidence.secret_names if is_credential(name)]
        return f"secrets.{keys[0]}" if len(keys) == 1 else ""
    section, _, name = setting.partition(".")
    known = {"vars": evidence.vars, "secrets": evidence.secret_names}
    is_bundled_key = any(key.setting == setting for key in evidence.target.keys)
    return setting if section not in known or name in known[section] or is_bundled_key else ""


def _value(cause: str, evidence: Evidence, present: str, main: Exchange | None) -> str:
    """Return the value that the cause's setting should have, where that is known."""
    if cause == "scope_missing":
        wanted = claims.wanted_scopes(evidence)
        return "" if set(wanted) <= set(present.split()) else " ".join(wanted)
    if cause == "scope_not_allowed" and not (main and "AADSTS" in main.body):  # Entra takes only its own form
        return " ".join(claims.wanted_scopes(evidence))
    if cause in ("audience_mismatch", "audience_not_allowed"):
        return evidence.expect.audience
    if cause == "auth_method_unsupported":
        return _OTHER_AUTH_METHOD.get(present, "")
    if "://" not in present:
        return ""
    url = urlsplit(present)
    if cause == "scheme_mismatch" or (cause == "https_required" and url.scheme == "http" and url.port is None):
        return url._replace(scheme=_OTHER_SCHEME.get(url.scheme, url.scheme)).geturl()
    if cause == "endpoint_wrong" and (path := evidence.target.chat_path) and not url.path.endswith(path):
        return url._replace(path=path).geturl()
    return ""
