"""The general rules, for a frame that no dialect owns. Only its structure counts, never what a text in it says."""

import re
from collections.abc import Iterator
from typing import Any

from probes.core.reader.frames import UNNAMED, XML_BODY, Frame
from probes.core.reader.reading import Reading
from probes.core.reader.values import DONE, as_text, fold, folded, objects_at, one_of, quoted, text_at, words_of

# A frame's kind is its name, or one of these fields. Kinds are compared word by word, whatever their spelling.
KIND_KEYS = ("type", "event", "eventtype", "kind", "messagetype", "msgtype", "responsetype")
_KIND_FIELDS = (*KIND_KEYS, "object")
END_WORDS = {"done", "end", "complete", "completed", "finish", "finished", "final", "stop", "close", "eos", "result"}
WHOLE_REPLY = {"message", "response", "stream", "run", "chat", "conversation", "turn", "completion", "answer", "of"}
_FAILURE_WORDS = {"error", "err", "failed", "failure", "exception", "fatal", "abort", "aborted", "unauthorized"}
_FILTER_WORDS = {"blocked", "filtered"}
_WHAT_IS_FILTERED = {*WHOLE_REPLY, "content", "prompt", "input", "output", "guardrail", "moderation"}
_PIECE_OF_TEXT = {"token", "delta", "chunk", "content", "item"}
# What became of an agent's step, or of a source, says nothing of the turn.
_ASIDES = {"tool", "tools", "function", "mcp", "search", "retrieval", "retriever", "node", "step", "plugin"}
_ASIDES |= {"citation", "citations", "source", "sources"}
_OF_A_CALL = {"use", "used", "call", "on", "start", "started"}
_XML_ERROR = f"(?is)(<.xml.*?>{one_of('^<')}*)?<({one_of('^<> :')}+:)?(errors?|errorresponse|fault)(?!{one_of('a-z')})"

# The fields of an envelope, by their folded names
REASON_FIELDS = ("finishreason", "stopreason", "donereason", "completionreason")
CODE_FIELDS = ("status", "statuscode", "code", "httpstatus")
_END_FLAGS = ("done", "isfinished", "finished", "isfinal", "isend", "stop")
_SUCCESS_FLAGS = ("success", "ok", "succeeded", "successful", "issuccess")
_FAILURE_FLAGS = ("error", "iserror", "haserror", "haserrors", "failed")
_STATE_FIELDS = ("status", "state", "code", "role", "typename")
_FAILED_STATES = (
    "(?!no.?error$)(.*(error|exception|timeout)|errored|fail(ed|ure)?|unauthorized|forbidden|ratelimited"
    "|timedout|expired|aborted|cancell?ed)"
)
_BARE_ERRORS = ({"detail"}, {"message", "connectionid", "requestid"})  # all the fields of FastAPI's, and API Gateway's
_ERROR_FIELDS = (
    *("error", "err", "exception", "fault", "errortype", "errorcode", "errcode"),
    *("errormessage", "errormsg", "errmsg", "errortext", "errordescription"),
)
_MESSAGE_FIELDS = ("message", "msg", "detail", "reason", "description", "statusmsg")
_WRAPPERS = ("data", "result", "response", "payload", "body", "meta", "header", "status", "baseresp")
_LISTS_OF_THE_REPLY = ("choices", "candidates", "results", "generations", "content", "parts")
_TELLING_FIELDS = {*CODE_FIELDS, *_SUCCESS_FLAGS, *_FAILURE_FLAGS, *_ERROR_FIELDS, *_STATE_FIELDS}
_TELLING_FIELDS |= {"errors", "detail", "connectionid"}
_NO_ERROR = "(?i)0*|200|ok|none|null|nil|false|n/a|success(ful)?|no.?errors?|err_?ok"
_SUCCESS_CODES = (0, 1, 200, 1000, 2000, 10000, 20000)


def read_faults(frame: Frame, reading: Reading) -> bool:
    """Note a frame's tool calls, errors and filters. Return whether it is about the turn as a whole."""
    fields, kinds = folded(frame.fields), _kinds(frame)
    words = set().union(*kinds)
    calls: list[Any] = [frame.fields] if _says(kinds, {"tool", "function"}, _OF_A_CALL) else []
    calls += objects_at(fields, "data") if {"used", "tools"} in kinds else []
    for holder in _objects(fields):
        for found in (holder.get(name) for name in ("toolcalls", "tooluse", "functioncall", "usedtools")):
            calls += found if isinstance(found, list) else [found]
    for call in calls:
        _note_tool_call(call, reading)
    if words & _ASIDES and reading.streamed and frame.name != "error":
        return False
    is_failure = words & _FAILURE_WORDS or _says(kinds, set(filter(_is_failed_state, words)), WHOLE_REPLY)
    if is_failure or (frame.name == XML_BODY and re.match(_XML_ERROR, frame.data[:500])):
        reading.fail(frame.data or "(an error event with no data)")
    elif (
        _says(kinds, _FILTER_WORDS, _WHAT_IS_FILTERED)
        or fields.get("blocked") is True
        or _word(fields.get("status")) in _FILTER_WORDS
    ):
        reading.block(f"The response says that it was blocked: {quoted(frame.data)}")
    elif failure := failure_in(frame.fields) or wrapped_failure_in(frame.fields):
        reading.fail(*failure)
    return True


def read_frame(frame: Frame, reading: Reading) -> None:
    faults = reading.faults
    if not read_faults(frame, reading):
        return
    fields, kinds = folded(frame.fields), _kinds(frame)
    if reading.faults == faults:
        words = set().union(*kinds)
        reading.add_opaque(is_piece=bool(words & _PIECE_OF_TEXT and not words & END_WORDS))
    if state := _word(fields.get("status") or fields.get("state")):
        reading.incomplete = state == "incomplete"
    reading.incomplete |= fields.get("incomplete") is True
    reasons = [reason for holder in _objects(fields) for name in REASON_FIELDS if (reason := text_at(holder, name))]
    flags = [fields[name] for name in _END_FLAGS if isinstance(fields.get(name), bool)]
    goes_on = reading.streamed and bool(reasons) and not any(map(is_a_reason, reasons))
    is_last = _says(kinds, END_WORDS - {"result"} if goes_on else END_WORDS, WHOLE_REPLY)  # each piece may be a result
    why = text_at(fields, "reason") if is_last else ""
    for reason in (why, *reasons, text_at(fields, "incompletedetails", "reason")):
        reading.stop(reason)
    if frame.data == DONE or is_last or any(flags) or (reasons and not (flags or goes_on)):
        reading.end()
    elif flags or goes_on:
        reading.go_on()
    elif _says(kinds, {"start", "started", "begin"}, WHOLE_REPLY):
        reading.begun = True


def is_a_reason(word: str) -> bool:
    """Some APIs fill in a finish reason on every frame, with a word that says that there is none yet."""
    return not re.fullmatch("|null|none|notfinished|.*unspecified", fold(word))


def read_filter_marks(frame: Frame, reading: Reading) -> None:
    """A gateway adds these to the frames of any dialect, beside an ordinary finish reason."""
    for name, value in frame.fields.items():
        if value == "INTERVENED" and fold(name).endswith("guardrailaction"):
            reading.end("guardrail_intervened")
        elif value is True and fold(name) in ("inputsensitive", "outputsensitive"):
            reading.block(f"The response has {name} set.")


def failure_in(envelope: dict[str, Any]) -> tuple[str, bool] | None:
    """Return what tells of a failure, and whether it is doubtful. A doubtful one leaves out the reply beside it."""
    fields = folded(envelope)
    if not any(name in _TELLING_FIELDS or name.endswith("code") for name in fields):  # as most frames of a stream
        return None
    # A vendor's own pair, such as retcode and retmsg, is a code and a message too.
    for prefix in [name.removesuffix("code") for name in fields if name.endswith("code")]:
        if message := fields.get(prefix + "msg") or fields.get(prefix + "message"):
            fields = {"code": fields[prefix + "code"], "msg": message} | fields
            break
    has_failed_status = any(_is_failed_state(_word(fields[name])) for name in _STATE_FIELDS if name in fields)
    has_failed_status |= any(is_error_status(fields.get(name)) for name in CODE_FIELDS)
    if (
        any(_word(fields.get(name)) in ("false", "0") for name in _SUCCESS_FLAGS)
        or _word(fields.get("status")) == "false"
        or any(fields.get(name) is True for name in _FAILURE_FLAGS)
        or any(is_error(fields.get(name)) for name in _ERROR_FIELDS)
        # Beside an explicit success, a status may be that of whatever the reply is about.
        or (has_failed_status and not any(fields.get(name) is True for name in (*_SUCCESS_FLAGS, "status")))
    ):
        return as_text(envelope), False
    if isinstance(fields.get("errors"), list | dict) and is_error(fields["errors"]):
        return as_text({"errors": fields["errors"]}), True
    code = fields.get("code", fields.get("statuscode"))
    message = next((fields[name] for name in _MESSAGE_FIELDS if name in fields), None)
    has_failure_code = type(code) is int and code not in _SUCCESS_CODES and code // 100 != 2 and is_error(message)
    if has_failed_status or has_failure_code or fields.keys() in _BARE_ERRORS:
        told = (*_MESSAGE_FIELDS, *CODE_FIELDS, *_STATE_FIELDS)
        return as_text({name: value for name, value in fields.items() if name in told}), True
    return None


def sure_failure_in(envelope: dict[str, Any]) -> str:
    error, is_doubtful = failure_in(envelope) or ("", False)
    return "" if is_doubtful else error


def is_error(value: Any, depth: int = 4) -> bool:
    """APIs write the absence of an error in many ways: null, 0, "none", or an object of such values."""
    if isinstance(value, dict) and _word(value.get("code")) in ("0", "200"):
        return False
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth == 0 or any(is_error(item, depth - 1) for item in items)
    return bool(value) and not re.fullmatch(_NO_ERROR, str(value).strip())


def _is_failed_state(word: str) -> bool:
    return " " not in word and bool(re.fullmatch(_FAILED_STATES, fold(word)))


def is_error_status(value: Any) -> bool:
    word = _word(value)
    return len(word) == 3 and word.isascii() and word.isdecimal() and word[0] in "45"


def wrapped_failure_in(envelope: dict[str, Any], depth: int = 3) -> tuple[str, bool] | None:
    """Further down it may be a step's failure rather than the turn's, so it is doubtful. A lone field wraps too."""
    for name, inner in envelope.items() if depth else ():
        wraps = fold(name) in _WRAPPERS or (len(envelope) == 1 and _ASIDES.isdisjoint(words_of(name)))
        if wraps and isinstance(inner, dict) and (failure := failure_in(inner) or wrapped_failure_in(inner, depth - 1)):
            return failure[0], True
    return None


def _kinds(frame: Frame) -> list[set[str]]:
    names = [value for name, value in frame.fields.items() if fold(name) in _KIND_FIELDS and isinstance(value, str)]
    if len(frame.fields) == 1:  # such as {"messageStop": {}}
        names += [name for name, value in frame.fields.items() if name != name.lower() and isinstance(value, dict)]
    match frame.value:
        case [_, _, str(), str(event), dict()]:  # a Phoenix channel's
            names.append(event)
    return [set(words_of(name)) for name in (*names, "" if frame.name == UNNAMED else frame.name) if name]


def _says(kinds: list[set[str]], what: set[str], of: set[str]) -> bool:
    """So message_end is the end, and thinking_end is not."""
    return any(kind & what and kind <= what | of for kind in kinds)


def _objects(fields: dict[str, Any], depth: int = 4) -> Iterator[dict[str, Any]]:
    """Yield an object and those inside it. A list that may be a history, or a tool's result, is passed over."""
    yield fields
    for name, value in fields.items() if depth else ():
        for item in value[:20] if isinstance(value, list) and name in _LISTS_OF_THE_REPLY else [value]:
            if isinstance(item, dict) and "tool" not in name:
                yield from _objects(folded(item), depth - 1)


def _note_tool_call(call: Any, reading: Reading) -> None:
    holders = (call, call.get("function"), call.get("data"), call.get("tool")) if isinstance(call, dict) else ()
    parts = [folded(holder) for holder in holders if isinstance(holder, dict)]
    names = (text_at(part, key) for part in parts for key in ("name", "toolname", "toolcallname", "tool"))
    keys = ("arguments", "args", "input", "toolinput", "parameters")
    arguments = next((part[key] for part in parts for key in keys if key in part), None)
    if name := next(filter(None, names), ""):
        reading.add_tool_call(name, arguments, text_at(call, "id"))
    elif reading.calls and isinstance(arguments, str):  # a further piece of the last call's
        reading.add_tool_call("", arguments, next(reversed(reading.calls)), whole=False)


def _word(value: Any) -> str:
    """Return a short string, number or truth value as one would write it in JSON, in lower case."""
    return str(value)[:40].lower() if isinstance(value, str | int) else ""
