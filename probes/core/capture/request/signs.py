"""What a name or a value in a request gives away about its purpose."""

import re
from datetime import datetime
from typing import Any

from probes.core.wire import redaction

SHORTEST_UNIQUE = 6  # a shorter value turns up in other texts by chance
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
CREDENTIAL = re.compile(
    rf"(?<![\w-]){redaction.JWT_START}[\w.-]*+|{redaction.API_KEYS}|\bgho_\w{{20,}}|\bAIza[\w-]{{30,}}"
    rf"|(?:-----)?{redaction.PRIVATE_KEY_START}[\w\s+/=-]*+|{redaction.HEADER_VALUE}"
    r"|(?<=://)[^/\s:@]{1,99}+:[^/\s@]{1,99}+(?=@)"
)
GRAPHQL = re.compile(r"\s*+(?:(?:query|mutation|subscription|fragment)\b[^{]*+)?\{\s*+\w")
SCHEME = re.compile(r"(?:Bearer|Basic|Token|DPoP|Api-?Key|Key|JWT|OAuth) +(?=\S)", re.IGNORECASE)

_CREDENTIAL_NAME = re.compile(
    rf"({redaction.NAMES}|passphrase|authentication|assertion|signature|cookies?"
    r"|credentials?|jwt|(access|subscription|functions|private|secret|auth|app|license)_?key)$"
    r"|(^|_)(auth|key|pass|pwd|pin|otp|sig|bearer|ticket|csrf|xsrf|client_id|(secret|token|password)_\w+)$"
)
_NOT_A_CREDENTIAL_NAME = re.compile(r"(idempotency|cache|public|sort)_key$|token_(type|count|limit|usage|budget)$")
_LOGIN_NAME = re.compile(r"(^|_)(user_?name|user|login|email|code|code_verifier)$")
_HARMLESS_NAME = re.compile(r"model|hash|version|deployment|operation|engine|scope|audience|grant_type")
_CONVERSATION_NAME = re.compile(
    r"conv|thread|session|dialog|context_id|chat(?!_?(bot|flow))|(^|_)(c|cid|room|rooms|sender)(_|$)"
)
_MESSAGE_NAME = re.compile(r"message|msg|request|nonce|idempot|turn|(^|_)(event|run|query|trace|correlation)")
_LASTING_NAME = re.compile(
    r"tenant|bot|agent|assistant|workspace|org|project|(^|_)app|flow|account|user|customer|model|deployment|widget"
    r"|site|team|device|character|persona|knowledge|collection|document"
)
_PROMPT_NAME = re.compile(r"prompt|message|question|query|input|text|content|utterance|parts|^(q|msg)$")
_TIME_NAME = re.compile(r"time|date|(^|_)(ts|t|at|now|created|sent)$|^$")
_PLACEHOLDER = re.compile(
    r"<[\w .'-]{1,60}>|\$\{[^}]{1,100}\}|\$?\{\{[^}]{1,100}\}\}|\$\(.{1,200}\)|%[a-z_]{3,100}%|\$(env:)?[a-z_]\w*"
    r"|\{[a-z_ -]{1,40}\}|[*•●]{3,}|\[(redacted|secret-\d+)\]|redacted|(change|replace)[-_ ]?me|\.{3}|…"
    r"|([a-z]{2,6}-){0,2}(x{3,}|your[-_][a-z_-]{2,40})|[a-z]{2,6}-[\w-]{0,12}(\.{3}|…|\*{3,})\w{0,6}",
    re.IGNORECASE,
)
_NOISY_HEADER = re.compile(
    r"sec-(?!websocket-protocol).*|"
    r"accept-(language|charset)|user-agent|cache-control|pragma|priority|dnt|upgrade-insecure-requests|if-.*"
    r"|trace(parent|state)|baggage|sentry-trace|newrelic|b3|x-(b3|datadog|stainless|forwarded|newrelic|posthog)-.*"
    r"|(x-)?(ms-)?(client-)?(request|correlation|trace|amzn-trace)-(id|context)|x-cloud-trace-context|x-client-data"
    r"|postman-token"
)
_NOISY_COOKIE = re.compile(
    r"_ga(_.*)?|_g(id|at.*|cl_.*)|__utm.|_fb[pc]|_hj.*|ajs_.*|amp(litude)?_.*|mp_.*|ph_.*|_cl[cs]k|_uet.*|_pk_.*"
    r"|__hs.*|hubspotutk|optanon.*|.*consent.*|ai_(user|session)|_dd_s|s_(cc|sq|fid|vi)|amcvs?_.*|_mkto_trk|theme"
)
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d")


def snake(name: str) -> str:
    """Return `name` as lower-case words joined by underscores."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name[:200])
    return re.sub(r"[^a-z0-9]+", "_", spaced.lower()).strip("_")


def names_a_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(snake(name))) and not _NOT_A_CREDENTIAL_NAME.search(snake(name))


def names_a_prompt(name: str) -> bool:
    return bool(_PROMPT_NAME.search(snake(name))) and not snake(name).endswith(("_id", "type"))


def names_a_login(name: str) -> bool:
    return bool(_LOGIN_NAME.search(snake(name)))


def names_a_conversation(name: str) -> bool:
    return bool(_CONVERSATION_NAME.search(snake(name)))


def names_a_message(name: str) -> bool:
    return bool(_MESSAGE_NAME.search(snake(name)))


def names_something_lasting(name: str) -> bool:
    return bool(_LASTING_NAME.search(snake(name)))


def names_an_id(name: str) -> bool:
    return bool(re.search(r"(^|_)(id|uuid|guid)$", snake(name)))


def is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text.strip()))


def is_noisy_header(name: str) -> bool:
    return bool(_NOISY_HEADER.fullmatch(name.lower()))


def is_noisy_cookie(name: str) -> bool:
    return bool(_NOISY_COOKIE.fullmatch(name.lower()))


def is_url(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[\w.:\[\]-]++\S*", text, re.IGNORECASE))


def is_random(name: str, text: str) -> bool:
    """Tell whether `text` has a long run of mixed characters, as keys do and words do not."""
    if _HARMLESS_NAME.search(snake(name)) or re.search(r"\s", text) or is_url(text):
        return False
    runs = re.findall(r"[A-Za-z0-9+]{16,}", UUID.sub("-", text))
    return any(len(re.findall(r"\d[A-Za-z]|[a-z][A-Z][A-Z]", run)) >= 2 for run in runs)


def is_generated(text: str) -> bool:
    """Whether a machine made it, as it does a UUID. People do not mix digits and letters so."""
    return bool(re.fullmatch(r"[\w.:-]{8,}", text)) and len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", text)) > 2


def is_like_an_id(text: str) -> bool:
    """For a piece of a URL's path, which has no name of its own."""
    has_digits = re.search(r"\d", text) and not re.fullmatch(r"v\d\w{0,6}|oauth2?|auth0|\d\.\d", text, re.IGNORECASE)
    return bool(has_digits) or len(text) >= 20 or is_placeholder(text)


def is_a_time(name: str, value: Any) -> bool:
    if not _TIME_NAME.search(snake(name)) or re.search(r"birth|expir|start|end|since|until", snake(name)):
        return False
    if not _ISO_TIME.match(str(value)):
        return bool(re.fullmatch(r"1[5-9]\d{8}(\d{3}|\.\d+)?", str(value)))
    try:
        datetime.fromisoformat(value)
    except ValueError:
        return False
    return True
