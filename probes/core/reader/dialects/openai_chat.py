"""OpenAI's chat completions, which vLLM, Azure and most gateways speak too, and its older text completions."""

import re
from typing import Any

from probes.core.reader.frames import Frame
from probes.core.reader.general import failure_in, is_a_reason, is_error, wrapped_failure_in
from probes.core.reader.reading import Dialect, Reading
from probes.core.reader.values import DONE, at, objects_at, text_at


class OpenAIChat(Dialect):
    name, title = "openai", "OpenAI chat"
    from_model = True
    _has_deltas = False

    def recognises(self, frame: Frame) -> bool:
        choice = at(frame.fields, "choices", 0)
        if isinstance(at(choice, "delta"), dict) or isinstance(at(choice, "message"), dict):
            return True
        return text_at(frame.fields, "object").startswith(("chat.completion", "text_completion"))

    def owns(self, frame: Frame) -> bool:
        return isinstance(frame.fields.get("choices"), list) or frame.data == DONE

    def read(self, frame: Frame, reading: Reading) -> None:
        fields, choice = frame.fields, at(frame.fields, "choices", 0)
        if frame.data == DONE:
            reading.end()
        if usage := fields.get("usage"):
            reading.count(at(usage, "prompt_tokens"), at(usage, "completion_tokens"))
            reading.reasoned |= bool(at(usage, "completion_tokens_details", "reasoning_tokens"))
        earlier = len(reading.pieces)
        if isinstance(choice, dict) and not choice.get("index"):
            self._read_choice(choice, reading)
        # Some servers put their own envelope's code beside the choices.
        if not any(reading.pieces[earlier:]) and (failure := failure_in(fields) or wrapped_failure_in(fields)):
            reading.fail(failure[0])
        for holder in (fields, choice, fields.get("x_groq")):
            if is_error(error := at(holder, "error")):
                reading.fail({"error": error})

    def _read_choice(self, choice: dict[str, Any], reading: Reading) -> None:
        part = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        # Some servers end a stream with the whole message once more.
        is_repeat = self._has_deltas and not choice.get("delta") and "message" in choice
        self._has_deltas |= bool(choice.get("delta"))
        if isinstance(part, dict):
            texts = self._texts(part, reading, streamed="delta" in choice)
            if is_repeat and any(texts):
                reading.add_whole_text("".join(texts))
            for text in () if is_repeat else texts:
                reading.add_text(text)
            for position, call in enumerate([*objects_at(part, "tool_calls"), {"function": part.get("function_call")}]):
                if function := call.get("function") or call.get("custom"):
                    key = position if is_repeat else call.get("index", call.get("id", position))
                    arguments = at(function, "arguments") or at(function, "input")
                    reading.add_tool_call(text_at(function, "name"), arguments, key, whole=is_repeat)
        if isinstance(results := choice.get("content_filter_results"), dict):  # Azure's, which can follow the text
            for category in (name for name, verdict in results.items() if at(verdict, "filtered") is True):
                reading.block(f"content_filter_results marks the reply as filtered, for {category}.")
        if is_a_reason(reason := text_at(choice, "finish_reason")):
            reading.end(reason)

    def _texts(self, part: dict[str, Any], reading: Reading, streamed: bool) -> list[str]:
        content = part.get("content") or part.get("refusal") or at(part, "audio", "transcript") or part.get("content")
        reading.reasoned |= any(
            map(part.get, ("reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"))
        )
        if isinstance(content, str):
            # An empty string that comes with the role, a tool call or reasoning is only a placeholder.
            is_alone = part.keys().isdisjoint({"tool_calls", "reasoning_content"}) and not (streamed and "role" in part)
            return [content] if content or is_alone else []
        texts = []
        for piece in content if isinstance(content, list) else [content]:
            if at(piece, "thought") or re.search("thinking|reasoning", text_at(piece, "type")):
                reading.reasoned = True
            elif text := text_at(piece) or text_at(piece, "text") or text_at(piece, "refusal"):
                texts.append(text)
        return texts
