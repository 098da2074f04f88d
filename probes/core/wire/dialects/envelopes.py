"""Finding a failure in a JSON object from any API. Only its structure counts, never what a text in it says."""

import re
from typing import Any

from probes.core.wire.dialects.meaning import Failure, as_text

# Names are compared in lower case, without _ and -.
_SUCCESS_FLAGS = ("success", "ok", "succeeded", "successful", "issuccess", "status")
_FAILURE_FLAGS = ("error", "iserror", "haserror", "haserrors", "failed")
_STATES = ("status", "state")
_FAILED_STATES = ("error", "errored", "fail", "failed", "failure", "unauthorized", "forbidden", "timeout", "aborted")
_CODES = ("status", "statuscode", "code", "httpstatus")
_ERRORS = (
    *("error", "err", "exception", "fault", "errortype", "errorcode", "errcode"),
    *("errormessage", "errormsg", "errmsg", "errortext", "errordescription"),
)
_MESSAGES = ("message", "msg", "detail", "reason", "description", "statusmsg")
_WRAPPERS = ("data", "result", "response", "payload", "body", "meta", "header", "status", "baseresp")
_NO_ERROR = re.compile(r"0*|200|ok|none|null|nil|false|n/a|success(ful)?|no[ _]?errors?|err_?ok", re.IGNORECASE)
_SUCCESS_CODES = (0, 1, 200, 1000, 2000, 10000, 20000)


def failure_in(document: dict[str, Any]) -> Failure | None:
    """A doubtful failure's data is only the part that tells of it, so that a reply beside it can be told apart."""
    fields = folded(document)
    if _flags_failure(fields) or any(is_error(fields.get(name)) for name in _ERRORS):
        return Failure(as_text(document))
    # Beside an explicit success, a status may be that of whatever the reply is about.
    succeeded = any(fields.get(name) is True for name in _SUCCESS_FLAGS)
    if _has_failed_status(fields) and not succeeded:
        return Failure(as_text(document))
    if isinstance(fields.get("errors"), list | dict) and is_error(fields["errors"]):
        return Failure(as_text({"errors": fields["errors"]}), doubtful=True)
    if _has_failed_status(fields) or _has_failure_code(fields) or fields.keys() == {"detail"}:
        told = {key: value for key, value in document.items() if fold(key) in (*_MESSAGES, *_CODES, *_STATES)}
        return Failure(as_text(told), doubtful=True)
    return None


def wrapped_failure_in(document: dict[str, Any]) -> Failure | None:
    """Further down it may be a step's failure rather than the turn's, so it is doubtful."""
    fields = folded(document)
    wrapped = [fields.get(name) for name in _WRAPPERS]
    if isinstance(data := fields.get("data"), dict) and len(data) == 1:  # GraphQL wraps it in the operation's name
        wrapped += data.values()
    for inner in wrapped:
        if isinstance(inner, dict) and (failure := failure_in(inner)):
            return Failure(failure.data, doubtful=True)
    return None


def fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def folded(document: dict[str, Any]) -> dict[str, Any]:
    return {fold(name): value for name, value in document.items()}


def _flags_failure(fields: dict[str, Any]) -> bool:
    denies_success = any(_word(fields.get(name)) == "false" for name in _SUCCESS_FLAGS)
    return denies_success or any(fields.get(name) is True for name in _FAILURE_FLAGS)


def _has_failed_status(fields: dict[str, Any]) -> bool:
    in_words = any(_word(fields.get(name)) in _FAILED_STATES for name in _STATES)
    return in_words or any(re.fullmatch(r"[45]\d\d", _word(fields.get(name))) for name in _CODES)


def _has_failure_code(fields: dict[str, Any]) -> bool:
    """Many APIs answer with a code of their own and a message, such as {"code": 4101, "msg": "bad token"}."""
    code = fields.get("code", fields.get("statuscode"))
    message = next((fields[name] for name in _MESSAGES if name in fields), None)
    return type(code) is int and code not in _SUCCESS_CODES and code // 100 != 2 and is_error(message)


def is_error(value: Any, depth: int = 4) -> bool:
    """APIs write the absence of an error in many ways: null, 0, "none", or an object of such values."""
    if isinstance(value, dict) and _word(value.get("code")) in ("0", "200"):
        return False
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth == 0 or any(is_error(item, depth - 1) for item in items)
    return bool(value) and not _NO_ERROR.fullmatch(str(value).strip())


def _word(value: Any) -> str:
    """Return a short string, number or truth value as one would write it in JSON, in lower case."""
    return str(value)[:20].lower() if isinstance(value, str | int) else ""
