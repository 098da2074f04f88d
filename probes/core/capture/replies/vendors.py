"""Where each known dialect marks a reply as filtered, failed or whole, and where it puts a model's refusal."""

from dataclasses import dataclass
from typing import Any

from probes.core.capture.replies.code import literal


@dataclass(frozen=True)
class Mark:
    """The field at `path` is one of `values`. Without values, it only has to be set."""

    path: tuple[str | int, ...]
    values: tuple[str, ...] = ()
    only_with: "Mark | None" = None

    def is_in(self, value: Any) -> bool:
        if self.only_with and not self.only_with.is_in(value):
            return False
        try:
            for step in self.path:
                value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return False
        return value in self.values if self.values else bool(value)

    def test(self, subject: str) -> str:
        """Return the expression that looks for this mark in `subject`."""
        test = call("pick", subject, self.path)
        if self.values:
            test = is_one_of(test, self.values)
        return f"({self.only_with.test(subject)} and {test})" if self.only_with else test


@dataclass(frozen=True)
class Marks:
    filtered: tuple[Mark, ...] = ()
    failed: tuple[Mark, ...] = ()  # of a frame that describes the error
    broken_off: tuple[Mark, ...] = ()  # of a frame that may still hold the model's words
    end: Mark | None = None


def call(function: str, subject: str, path: tuple[str | int, ...]) -> str:
    steps = [literal(step) if isinstance(step, str) else str(step) for step in path]
    return f"{function}({', '.join([subject, *steps])})"


def is_one_of(expression: str, values: tuple[str, ...]) -> str:
    listed = ", ".join(map(literal, values))
    return f"{expression} == {listed}" if len(values) == 1 else f"{expression} in ({listed})"


_OPENAI_REASON = ("choices", 0, "finish_reason")
_OPENAI_FILTERS = ("content_filter", "content_filtered", "guardrail_intervened")
_GEMINI_REASON = ("candidates", 0, "finishReason")
_GEMINI_FILTERS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_GEMINI = Marks(
    filtered=(Mark(("promptFeedback", "blockReason")), Mark(_GEMINI_REASON, _GEMINI_FILTERS)), end=Mark(_GEMINI_REASON)
)

IN_BOTH = {
    "clippy": Marks(),
    "openai": Marks(
        filtered=(Mark(_OPENAI_REASON, _OPENAI_FILTERS),),
        broken_off=(Mark(_OPENAI_REASON, ("abort", "error")),),
        end=Mark(_OPENAI_REASON),
    ),
    "gemini": _GEMINI,
    "ollama": Marks(end=Mark(("done",))),
    "ai_sdk": Marks(
        filtered=(Mark(("finishReason",), ("content-filter",)),),
        failed=(Mark(("type",), ("abort",)),),
        end=Mark(("type",), ("finish",)),
    ),
    "dify": Marks(
        filtered=(Mark(("event",), ("message_replace",)),),
        failed=(Mark(("data", "status"), ("failed", "stopped"), Mark(("event",), ("workflow_finished",))),),
        end=Mark(("event",), ("message_end", "workflow_finished")),
    ),
    "json_rpc": Marks(
        failed=(Mark(("result", "isError")), Mark(("result", "status", "state"), ("failed", "rejected"))),
        end=Mark(("result",)),
    ),
}
IN_STREAMS = IN_BOTH | {
    "openai_responses": Marks(
        filtered=(Mark(("response", "incomplete_details", "reason"), ("content_filter",)),),
        failed=(Mark(("type",), ("response.failed",)),),
        end=Mark(("type",), ("response.completed", "response.incomplete", "response.done")),
    ),
    "anthropic": Marks(
        filtered=(Mark(("delta", "stop_reason"), ("refusal",)),), end=Mark(("type",), ("message_stop",))
    ),
    "langserve": Marks(filtered=(Mark(("response_metadata", "finish_reason"), _OPENAI_FILTERS),)),
}
IN_WHOLE_BODIES = IN_BOTH | {
    "openai_responses": Marks(filtered=(Mark(("incomplete_details", "reason"), ("content_filter",)),)),
    "anthropic": Marks(filtered=(Mark(("stop_reason",), ("refusal",)),)),
    "langserve": Marks(filtered=(Mark(("output", "response_metadata", "finish_reason"), _OPENAI_FILTERS),)),
}

# The names of a reply's field or kind, each beside the name that it has when the model refuses.
REFUSAL_FIELDS = {"openai": [("content", "refusal")], "openai_responses": [("text", "refusal")]}
REFUSAL_KINDS = {
    "openai_responses": [("output_text", "refusal"), ("response.output_text.delta", "response.refusal.delta")]
}
