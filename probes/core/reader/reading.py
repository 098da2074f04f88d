"""What a response said, and the dialects and general rules by which its frames say it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from probes.core.reader.frames import Frame
from probes.core.reader.values import LF, as_text, paired

# What it means that a model stopped. The first pattern that matches the whole of an API's own word wins.
WHOLE, AT_LIMIT, FILTERED, REPLACED, FAILED, UNKNOWN = "whole", "at limit", "filtered", "replaced", "failed", "unknown"
_FINISHES = {
    WHOLE: "|null|none|stop(ped|_sequence|_word)?|word|eos(_token)?|end(_turn|_of_.+)?|complete(d)?|done"
    "|finish(ed)?|normal|success|(tool|function)_(calls?|use)|pause_turn|final_answer",
    AT_LIMIT: "(model_|max_)?length|max_(new_|output_)?tokens?|(token_|error_)?limit|.*context_window.*|continuation",
    REPLACED: "guardrail_intervened",  # by a filter, whose notice stands where the reply would
    FILTERED: "content_(filter|policy|moderation).*|.*(safety|recitation|prohibited_content)|blocklist|spii|escalation"
    "|model_armor|refusal|sensitive|error_toxic|blocked|filtered|moderation|guardrail.*",
    FAILED: "(.*_)?(abort(ed)?|error|failed|failure|cancel.*|interrupted|incomplete|timed?_?out|time_limit|deadline"
    "|insufficient|malformed|unexpected|disabled|too_many|overloaded|unavailable)(_.*)?",
}
_MOST_TOOL_CALLS = 100
_LONGEST_ARGUMENTS = 80 * 1024


class ToolCall(NamedTuple):
    name: str = ""
    arguments: str = ""


@dataclass(init=False, repr=False, eq=False)
class Reading:
    """A script defines this class in every turn, and generated methods would be most of what its start costs.

    It is a dataclass because it is stored with a token request that other turns wait for.
    """

    dialect: str = ""  # blank where only the general rules could read the response
    streamed: bool = True
    frames: int = 0
    pieces: list[str] = field(default_factory=list)
    deltas: int = 0
    is_interrupted: bool = False  # the next text is a message of its own
    calls: dict[str, ToolCall] = field(default_factory=dict)
    reasoned: bool = False
    usage: dict[str, int] = field(default_factory=dict)
    opaque: int = 0  # frames that may hold text where only the script looks
    unreadable: int = 0  # frames that should hold text, and cannot be read
    lost: int = 0  # those of them that plainly held text
    is_framed: bool = False  # the body is events or lines, rather than one document or a WebSocket's messages
    is_page: bool = False
    is_binary: bool = False
    is_receipt: bool = False  # it says that the reply is still to come
    # Faults that the response reports
    faults: int = 0  # frames that are one
    error: str = ""  # the data of the last error frame, or the part of a body that tells of a failure
    error_is_doubtful: bool = False  # it can stand beside a good reply
    filtered: str = ""  # the evidence of a filter, other than a finish reason
    # How it ends
    begun: bool = False  # it announced a stream, and one that is announced has an end too
    finished: bool = False
    finish_reason: str = ""
    incomplete: bool = False  # it says so, whatever its reason
    more_to_come: bool = False  # the last frame that spoke of it said that it was not the last
    stops_inside_text: bool = False  # it was announced, and its last frame is a piece of text
    ends_in_other_event: bool = False  # the dialect does not own the last frame
    ended_by_other_event: bool = False
    unfinished_frame: str = ""

    def __init__(self, dialect: str = "", **known: object) -> None:
        self.dialect, self.pieces, self.calls, self.usage = dialect, [], {}, {}
        vars(self).update(known)

    @property
    def text(self) -> str:
        return paired("".join(self.pieces))

    @property
    def tool_calls(self) -> list[ToolCall]:
        return list(self.calls.values())

    @property
    def finish(self) -> str:
        word = self.finish_reason[:80].strip().lower().replace("-", "_").removeprefix("finish_reason_")
        meaning = next((meaning for meaning, words in _FINISHES.items() if re.fullmatch(words, word)), UNKNOWN)
        return FAILED if self.incomplete and meaning in (WHOLE, UNKNOWN) else meaning

    def add_text(self, text: str) -> None:
        self.pieces.append(text)
        self.deltas += 1
        self.finished &= not (text and self.ended_by_other_event)  # so that was only the end of a step

    def add_message_text(self, text: str) -> None:
        """Like `add_text`, but text that follows a tool call or begins a new message stands after a blank line."""
        if text and self.is_interrupted:
            self.is_interrupted = False
            text = LF + LF + text if self.text[-1:].strip() and not text[0].isspace() else text
        self.add_text(text)

    def add_whole_text(self, text: str) -> None:
        """For a frame that holds the whole text so far, whether or not its pieces came before it."""
        so_far = self.text
        if not text.startswith(so_far):
            self.pieces, so_far = [], ""
        self.add_text(text[len(so_far) :])

    def add_tool_call(self, name: str = "", arguments: object = None, key: object = "", whole: bool = True) -> None:
        """Parts with the same `key` are one call. Their arguments are joined, unless a part is `whole`."""
        key, text = str(key) or f"#{len(self.calls)}", as_text(arguments)
        earlier = self.calls.get(key, ToolCall())
        self.is_interrupted |= key not in self.calls
        if name and not whole and earlier.name and earlier.arguments.endswith("}"):  # some servers number every call 0
            self.calls[f"#{len(self.calls)}"], earlier = self.calls.pop(key), ToolCall()
        if (key in self.calls or len(self.calls) < _MOST_TOOL_CALLS) and len(earlier.arguments) < _LONGEST_ARGUMENTS:
            joined = (text or earlier.arguments) if whole else paired(earlier.arguments + text)
            self.calls[key] = ToolCall(name or earlier.name, joined)

    def add_opaque(self, is_piece: bool = False) -> None:
        self.opaque += 1
        self.stops_inside_text = self.begun and is_piece

    def add_unreadable(self, held_text: bool) -> None:
        self.unreadable += 1
        self.lost += held_text

    def count(self, prompt_tokens: object, completion_tokens: object) -> None:
        counts = {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
        self.usage |= {name: count for name, count in counts.items() if type(count) is int}

    def fail(self, error: object, doubtful: bool = False) -> None:
        self.faults += not doubtful
        if not (doubtful and self.error):
            self.error, self.error_is_doubtful = as_text(error), doubtful

    def block(self, evidence: str) -> None:
        self.faults += 1
        self.filtered = evidence

    def stop(self, reason: str) -> None:
        if reason and self.finish_reason != "guardrail_intervened":
            self.finish_reason = reason

    def go_on(self) -> None:
        self.finished, self.more_to_come = False, True

    def end(self, reason: str = "") -> None:
        self.stop(reason)
        self.finished, self.more_to_come, self.stops_inside_text = True, False, False
        self.ended_by_other_event = self.ends_in_other_event


class Dialect:
    """One API's frames. Each response gets an instance, and the frames that it does not own get the general rules."""

    name = ""
    title = ""
    from_model = False  # its errors are the model server's, not an app's
    text_comes_whole = False  # even in a stream, so a script may pick any field of it
    counts_at_end = False  # an end without token counts can mean that the model stopped early
    socket_path = ""  # how the URL of its WebSocket ends, if the messages need `unpacked`

    def unpacked(self, message: bytes) -> str:
        """Return a WebSocket's binary message as text."""
        return message.decode(errors="replace")

    def recognises(self, frame: Frame) -> bool:
        """Whether no other API sends such a frame."""
        return self.owns(frame)

    def owns(self, frame: Frame) -> bool:
        raise NotImplementedError

    def read(self, frame: Frame, reading: Reading) -> None:
        raise NotImplementedError
