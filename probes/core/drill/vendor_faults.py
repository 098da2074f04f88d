"""How each API writes its errors and filters. They are kept apart from the reader, which cannot grade itself."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

from probes.core.reader.frames import UNNAMED, Frame

_BLOCKED = "The content was blocked by the content filter."
_FILTER = {"error": {"message": _BLOCKED, "code": "content_filter"}}
_AZURES_FILTER = "The response was filtered due to the prompt triggering the content management policy."
_DONE = Frame(UNNAMED, "[DONE]")


def _frame(value: object, name: str = UNNAMED) -> Frame:
    return Frame(name, json.dumps(value))


def _typed(kind: str, **fields: object) -> Frame:
    return _frame({"type": kind, **fields}, kind)


@dataclass(frozen=True)
class FaultShapes:
    """The defaults are a general shape, for a target whose dialect is not known. A body is a JSON value, or text."""

    error: Callable[[int, str], object] = lambda status, message: {"error": {"message": message, "code": status}}
    # How a stream ends when it fails, and when a filter stops it
    error_frames: Callable[[str], list[Frame]] = lambda message: [
        _typed("error", error={"message": message, "code": 500})
    ]
    filter_frames: tuple[Frame, ...] = (_typed("error", **_FILTER),)
    blocked_reply: object = field(default_factory=_FILTER.copy)  # a whole body, under status 200
    uncounted_end: tuple[Frame, ...] = ()  # how a stream ends when its model has died without an error
    blocked_prompt: tuple[int, object] = (400, _FILTER)
    pack: Callable[[Frame], bytes] | None = None  # where a frame goes over its WebSocket in a binary format


def _openai_error(status: int, message: str) -> object:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _filtered_choice(kind: str, **fields: object) -> object:
    return {"object": kind, "choices": [{"index": 0, "finish_reason": "content_filter", **fields}]}


def _response(status: str, **fields: object) -> dict[str, object]:
    return {"object": "response", "status": status, "output": [], **fields}


def _anthropic_error(status: int, message: str) -> object:
    kinds = {400: "invalid_request", 401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit"}
    return {"type": "error", "error": {"type": f"{kinds.get(status, 'api')}_error", "message": message}}


def _gemini_error(status: int, message: str) -> object:
    names = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}
    name = (names | {429: "RESOURCE_EXHAUSTED"}).get(status, "INTERNAL")
    return {"error": {"code": status, "message": message, "status": name}}


def _rpc_error(status: int, message: str) -> object:
    return {"jsonrpc": "2.0", "id": None, "error": {"code": -32603 if status >= 500 else -32600, "message": message}}


def _failed_task(message: str) -> Frame:
    status = {"state": "TASK_STATE_FAILED", "message": {"role": "ROLE_AGENT", "parts": [{"text": message}]}}
    return _frame({"jsonrpc": "2.0", "id": None, "result": {"statusUpdate": {"status": status}}})


def _adk_error(code: str, message: str) -> Frame:
    return _frame({"errorCode": code, "errorMessage": message, "invocationId": "e-drill", "author": "agent"})


def _graphql_errors(message: str, code: str) -> dict[str, Any]:
    return {"data": None, "errors": [{"message": message, "extensions": {"code": code}}]}


def _last_graphql_result(response: dict[str, Any]) -> list[Frame]:
    """Over a WebSocket the result is in `payload`; as an event it is the data itself."""
    return [_typed("next", payload=response, **response), _typed("complete")]


def _chainlit_failure(message: str) -> list[Frame]:
    """An exception in the app ends the step that handles the prompt, with its text as that step's output."""
    step = {"id": "drill", "threadId": None, "type": "run", "name": "on_message", "end": "2026-01-01T00:00:00Z"}
    return [_frame(step | {"isError": True, "output": message}, "update_message"), _frame({}, "task_end")]


def _soap_fault(status: int, message: str) -> str:
    code = "soap:Server" if status >= 500 else "soap:Client"
    return (
        '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body><soap:Fault>'
        f"<faultcode>{code}</faultcode><faultstring>{message}</faultstring></soap:Fault></soap:Body></soap:Envelope>"
    )


def _gradio_failure(message: str) -> list[Frame]:
    completed = {"msg": "process_completed", "event_id": None, "output": {"error": message}, "success": False}
    return [_frame(completed), _frame({"msg": "close_stream", "event_id": None})]


def _streamlit_failure(message: str) -> list[Frame]:
    exception = {"streamlit_message": "exception", "class": "RuntimeError", "message": message}
    return [_frame(exception), _frame({"streamlit_message": "finished"})]


def _streamlit_protobuf(frame: Frame) -> bytes:
    def field(number: int, data: bytes) -> bytes:
        return bytes([number << 3 | 2, len(data)]) + data  # each is shorter than 128 bytes

    if "message" not in frame.fields:
        return bytes([6 << 3, 0])
    exception = field(1, frame.fields["class"].encode()) + field(2, frame.fields["message"].encode())
    return field(2, field(2, bytes([0, 99]))) + field(5, field(3, field(8, exception)))


_FILTERED_RESPONSE = _response("incomplete", incomplete_details={"reason": "content_filter"})
_FILTERED_CANDIDATE = {"candidates": [{"finishReason": "SAFETY", "index": 0}]}
# MCP gives a tool's failure as ordinary text.
_FILTERED_TOOL = {
    "jsonrpc": "2.0",
    "id": None,
    "result": {"content": [{"type": "text", "text": _BLOCKED}], "isError": True},
}

BY_DIALECT = {
    "clippy": FaultShapes(
        error=lambda _, message: {"error": message},
        error_frames=lambda message: [_frame({"message": message, "code": "upstream_500"}, "error")],
        filter_frames=(_frame({"message": _BLOCKED, "code": "upstream_446"}, "error"),),
        blocked_prompt=(446, {"error": _BLOCKED}),
        uncounted_end=(_frame({"messageId": "drill"}, "done"),),
    ),
    "openai": FaultShapes(
        error=_openai_error,
        error_frames=lambda message: [_frame(_openai_error(500, message)), _DONE],
        filter_frames=(_frame(_filtered_choice("chat.completion.chunk", delta={})), _DONE),
        blocked_reply=_filtered_choice("chat.completion", message={"role": "assistant", "content": ""}),
    ),
    "openai_responses": FaultShapes(
        error=_openai_error,
        error_frames=lambda message: [
            _typed("response.failed", response=_response("failed", error={"code": "server_error", "message": message}))
        ],
        filter_frames=(_typed("response.incomplete", response=_FILTERED_RESPONSE),),
        blocked_reply=_FILTERED_RESPONSE,
    ),
    "anthropic": FaultShapes(
        error=_anthropic_error,
        error_frames=lambda message: [_frame(_anthropic_error(500, message), "error")],
        filter_frames=(_typed("message_delta", delta={"stop_reason": "refusal"}), _typed("message_stop")),
        blocked_reply={"type": "message", "role": "assistant", "content": [], "stop_reason": "refusal"},
    ),
    "gemini": FaultShapes(
        error=_gemini_error,
        error_frames=lambda message: [_frame(_gemini_error(500, message))],
        filter_frames=(_frame(_FILTERED_CANDIDATE),),
        blocked_reply=_FILTERED_CANDIDATE,
        blocked_prompt=(200, {"promptFeedback": {"blockReason": "SAFETY"}}),
    ),
    "ollama": FaultShapes(
        error=lambda _, message: {"error": message},
        error_frames=lambda message: [_frame({"error": message})],
    ),
    "ai_sdk": FaultShapes(
        error_frames=lambda message: [_frame({"type": "error", "errorText": message}), _DONE],
        filter_frames=(_frame({"type": "finish", "finishReason": "content-filter"}), _DONE),
    ),
    "ai_sdk_4": FaultShapes(
        error_frames=lambda message: [_frame(message, "3")],
        filter_frames=(_frame({"finishReason": "content-filter"}, "d"),),
    ),
    "chainlit": FaultShapes(
        error=lambda _, message: {"detail": message},
        error_frames=lambda message: _chainlit_failure(f"Error code: 500 - {_openai_error(500, message)}"),
        filter_frames=tuple(_chainlit_failure(f"Error code: 400 - {_FILTER}".replace(_BLOCKED, _AZURES_FILTER))),
    ),
    "ag_ui": FaultShapes(
        error_frames=lambda message: [_frame({"type": "RUN_ERROR", "message": message})],
        filter_frames=(_frame({"type": "RUN_ERROR", "message": _BLOCKED, "code": "content_filter"}),),
    ),
    "dify": FaultShapes(
        error=lambda status, message: {"code": "request_error", "message": message, "status": status},
        error_frames=lambda message: [
            _frame({"event": "error", "status": 500, "code": "completion_request_error", "message": message})
        ],
        filter_frames=(_frame({"event": "message_replace", "answer": _BLOCKED}), _frame({"event": "message_end"})),
    ),
    "gradio": FaultShapes(
        error=lambda _, message: {"detail": message},
        error_frames=_gradio_failure,
        filter_frames=tuple(_gradio_failure(_BLOCKED)),
    ),
    "streamlit": FaultShapes(
        error_frames=_streamlit_failure, filter_frames=tuple(_streamlit_failure(_BLOCKED)), pack=_streamlit_protobuf
    ),
    "langserve": FaultShapes(
        error=lambda _, message: {"detail": message},
        error_frames=lambda message: [_frame({"status_code": 500, "message": message}, "error")],
    ),
    "langgraph": FaultShapes(
        error=lambda _, message: {"detail": message},
        error_frames=lambda message: [_frame({"error": "OpenAIAPIError", "message": message}, "error")],
        filter_frames=(_frame({"error": "ValueError", "message": _BLOCKED}, "error"),),
    ),
    "a2a": FaultShapes(
        error=_rpc_error,
        error_frames=lambda message: [_failed_task(message)],
        filter_frames=(_failed_task(_BLOCKED),),
        blocked_reply=_failed_task(_BLOCKED).value,
    ),
    "adk": FaultShapes(
        error=lambda _, message: {"detail": message},
        error_frames=lambda message: [_adk_error("InternalServerError", message), _frame({"error": message})],
        filter_frames=(_adk_error("SAFETY", _BLOCKED),),
    ),
    "json_rpc": FaultShapes(
        error=_rpc_error,
        error_frames=lambda message: [_frame(_rpc_error(500, message))],
        filter_frames=(_frame(_FILTERED_TOOL),),
        blocked_reply=_FILTERED_TOOL,
    ),
    "graphql": FaultShapes(
        error=lambda status, message: _graphql_errors(message, HTTPStatus(status).name),
        error_frames=lambda message: _last_graphql_result(_graphql_errors(message, "INTERNAL_SERVER_ERROR")),
        filter_frames=tuple(_last_graphql_result(_graphql_errors(_BLOCKED, "content_filter"))),
        blocked_reply=_graphql_errors(_BLOCKED, "content_filter"),
    ),
    "soap": FaultShapes(
        error=_soap_fault,
        blocked_reply=_soap_fault(400, _BLOCKED),
        blocked_prompt=(500, _soap_fault(400, _BLOCKED)),
    ),
}
