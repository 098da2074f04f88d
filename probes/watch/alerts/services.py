"""Which of Apprise's services and options may be used, and handing a message to one. Only `child` imports this."""

import re
from typing import Any

import apprise
from apprise.plugins import url_to_dict

from probes.core.errors import Invalid
from probes.watch.alerts import wording

# By the name of Apprise's module. They use this machine's desktop, devices, log or key files.
_LOCAL_SERVICES = {"blink1", "dbus", "glib", "gnome", "macosx", "rsyslog", "syslog", "vapid", "windows"}
_FILE_OPTIONS = ("template", "keyfile", "subfile", "attach", "pgp", "pgpkey", "pgppub", "pgpprv", "wkd")
# Apprise waits 4 s for each. An answer that came after that would have its alert sent again and again.
_CONNECT_SECONDS, _READ_SECONDS = 10, 25
# Apprise gives Teams 1,000 characters, though it sends more, and that would often cut off the fix.
_BODY_LENGTHS = {"NotifyWorkflows": 4000}


def load(url: str) -> Any:
    """Return Apprise's object for `url`. A refusal never repeats the URL."""
    scheme = url.partition("://")[0].lower()
    try:
        parts = url_to_dict(url)  # type: ignore[no-untyped-call]
    except Exception:
        parts = None
    if not parts:
        raise Invalid(_why_unknown(url, scheme))
    if _module_of(parts["schema"]) in _LOCAL_SERVICES:
        raise Invalid("This service uses the server's own desktop, devices, log or files, so it is refused.")
    options = parts.get("qsd") or {}
    for option in _FILE_OPTIONS:
        if option in options:
            raise Invalid(f"The option {option}= can read or fetch a file, so it is refused. Take it out.")
    parts = {"cto": _CONNECT_SECONDS, "rto": _READ_SECONDS} | parts
    # Without the masks, messages would have the reader's program fetch Apprise's icons from the internet.
    asset = apprise.AppriseAsset(
        app_id="ClippyOps", app_desc="ClippyOps", app_url="", image_url_mask="", image_url_logo=""
    )
    if service := apprise.Apprise.instantiate(parts, asset=asset):
        return service
    raise Invalid("Apprise cannot use this URL: a part is missing or wrong, or its service needs another package.")


def notify(service: Any, message: wording.Message) -> bool:
    """The service is called directly, since `Apprise.notify` has retries of its own and may excuse a failure."""
    markup = service.resolve_format()
    body = wording.body(message, markup.value, _BODY_LENGTHS.get(type(service).__name__, service.body_maxlen))
    title = wording.harmless(message.title)
    return bool(service.notify(body=body, title=title, notify_type=message.tone, body_format=markup))


def _module_of(scheme: str) -> str:
    return str(apprise.plugins.N_MGR[scheme].__module__).split(".")[2]


def _why_unknown(url: str, scheme: str) -> str:
    if re.match(r"https://[^/]*\b(webhook|outlook)\.office\.com/", url, re.IGNORECASE):
        return "This is an Office 365 connector, which Apprise does not send to. In Teams, make a Workflows webhook."
    if re.match(r"https://hooks\.slack\.com/", url, re.IGNORECASE):
        return "This Slack address is not whole. Copy it again: it ends in /services/ and three parts."
    if scheme in ("http", "https"):
        ours = scheme.replace("http", "json")
        return (
            f"This is not the address of a service that Apprise knows. For a webhook that takes JSON, write {ours}:// "
            f"in place of {scheme}://, and a - before the name of each query parameter."
        )
    if scheme in ("smtp", "smtps"):
        return "For mail, write mailtos://USER:PASSWORD@HOST:PORT?from=ADDRESS&to=ADDRESS, or mailto:// without TLS."
    if scheme in apprise.plugins.N_MGR:
        return f"Apprise cannot read this {scheme}:// URL: a part is missing or wrong."
    return "Apprise knows no service of that name. Its URLs start with slack://, mailtos://, jsons:// and the like."
