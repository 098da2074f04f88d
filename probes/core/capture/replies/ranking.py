"""How likely a place is to hold the reply, by its names and by its text."""

import re

from probes.core.capture.replies.places import Place, words_of
from probes.core.capture.replies.searching import BOTS, USERS
from probes.core.text import parse_json


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_REPLY = _words("answer answers reply replies response completion output generated fulfillment utterance speech")
_TEXT = _words("text content message messages msg delta token chunk result body value data markdown that parts")
# As the last word of a field's own name
_ABOUT_THE_REPLY = _words(
    "id ids uuid guid status state code type kind event role sender author model version object reason time timestamp "
    "at date created updated url uri link href name language lang locale format mode intent signature fingerprint "
    "hash key cursor secret session jsonrpc method tier prompt question query input phase channel"
)
# Anywhere on the way to it
_BESIDE_THE_REPLY = _words(
    "citation citations source sources reference references document documents docs annotations grounding "
    "reasoning thinking think thought thoughts analysis scratchpad tool tools debug trace usage logprobs "
    "suggestion suggestions suggested followup followups follow related quick buttons error errors warning warnings"
)
_OTHER_KINDS = _words("status progress ping heartbeat keepalive typing log system echo title") | frozenset(USERS)
_DOUBTFUL = _words("meta metadata context history status title disclaimer summary header request html ssml")
_ID_OR_TIME = re.compile(r"[0-9a-fA-F-]{24,}|\d{4}-\d\d-\d\d[T ][\d:.,+Z -]+|\d{10,}|eyJ[\w.-]+")
_STATUS = re.compile(r"(?i)ok|success(ful)?|done|completed?|accepted|queued|pending|processing|true|false|null|none")
_TOKEN = re.compile(r"https?://\S+|(?=.*\d)[\w.:=+/-]+", re.ASCII)


def can_be_reply(place: Place, prompt: str) -> bool:
    text, names, kinds = place.text.strip(), _names(place), _kinds(place)
    own = words_of(*names[-1:])
    if "parts" in names:  # an A2A agent sends its message inside a status update
        kinds = [word for word in kinds if word != "status"]
    if text.casefold() == prompt.strip().casefold() or _ID_OR_TIME.fullmatch(text):
        return False
    if _ABOUT_THE_REPLY.intersection(own[-1:]) or _OTHER_KINDS.intersection(kinds):
        return False
    if _BESIDE_THE_REPLY.intersection([*words_of(*_below_operation(names)), *kinds]):
        return False
    if _REPLY.intersection(own) or not names or len(set(place.pieces)) > 1:
        return True
    is_token = len(text) < 2000 and _TOKEN.fullmatch(text) and not {"text", "content"}.intersection(own)
    return not (_STATUS.fullmatch(text) or is_token)


def score(place: Place) -> float:
    text, names = place.text.strip(), _names(place)
    own, around = set(words_of(*names[-1:])), {*words_of(*names[:-1]), *_kinds(place)}
    steps_back = sum(step if step >= 0 else -step - 1 for step in place.steps if isinstance(step, int))
    signs = (
        (4, bool(own & _REPLY)),
        (3, not own & _REPLY and (bool(own & _TEXT) or not names)),
        (1, bool(around & {*_REPLY, *BOTS, "text", "final"})),
        (2, " " in text or not text.isascii()),
        (2, len(set(place.pieces)) > 1),
        (-3, len(place.pieces) > 2 and len(set(place.pieces)) == 1),
        (-3, bool((own | around) & _DOUBTFUL)),
        (-3, len(text) < 60 and "success" in text.lower()),
        (-5, text.startswith(("{", "[")) and isinstance(parse_json(text), dict | list)),
    )
    return sum(points for points, holds in signs if holds) + min(len(text), 200) / 200 - 2 * steps_back


def _names(place: Place) -> list[str]:
    """An XML element's path names its text as keys do."""
    return [*(place.name or "").split("/"), *place.keys] if place.is_element else place.keys


def _kinds(place: Place) -> list[str]:
    return words_of(*place.kinds, "" if place.is_element else place.name or "")


def _below_operation(names: list[str]) -> list[str]:
    """GraphQL and SOAP name a wrapper after the operation, as in askDocuments, whatever it holds."""
    is_wrapped = len(names) > 2 and names[0] in ("data", "Body") and len(words_of(names[1])) > 1
    return names[2:] if is_wrapped and _REPLY.intersection(words_of(names[-1])) else names
