"""The platform's adapter runtime: loading a script, and calling its functions for one attempt."""

import base64
import builtins
import inspect
import json
import linecache
import marshal
import sys
import traceback
from types import CodeType, ModuleType
from typing import Any, TypeVar

import httpx

from probes.core.config import limits
from probes.core.reader.injected import PostProcessResult, Signal
from probes.core.reader.values import parse_json
from probes.core.sandbox import contract
from probes.core.sandbox.channel import SCRIPT_FILENAME, WorkerChannel

T = TypeVar("T")
_HELD: dict[str, tuple[str, CodeType]] = {}  # by digest: each script's source, and its code


class _Stop(Exception):
    """Ends an attempt for a reason that the runtime found."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Runtime:
    """Serves one turn, for which it executes the script in a new module."""

    def __init__(self, channel: WorkerChannel, http: httpx.Client, setup: dict[str, Any]) -> None:
        self._channel = channel
        self._http = http
        self._setup = setup
        self._script: dict[str, Any] = {}

    def attempt(self, order: dict[str, Any]) -> dict[str, Any]:
        """Run the script once, and return how that ended."""
        try:
            return self._run(order)
        except _Stop as stop:
            return {"kind": stop.kind, "message": str(stop)}
        except Signal as signal:
            return {"kind": signal.name, "message": str(signal), "retry_after": signal.retry_after}
        except contract.MissingKey as error:
            return {"kind": "missing_key", "message": error.setting, "traceback": _traceback(error)}
        except MemoryError as error:
            message = f"MemoryError: the script passed its {limits.MEMORY_BYTES // limits.MB} MB of memory"
            return {"kind": "crashed", "message": message, "traceback": _traceback(error)}
        except BaseException as error:
            kind = "network" if isinstance(error, httpx.TransportError | httpx.DecodingError) else "crashed"
            return {"kind": kind, "message": f"{type(error).__name__}: {error}", "traceback": _traceback(error)}

    def load(self) -> None:
        self._script = self._script or self._execute()

    def _run(self, order: dict[str, Any]) -> dict[str, Any]:
        self.load()
        values = contract.Values("vars", order["vars"]), contract.Values("secrets", order["secrets"])
        context = contract.Context(*values, self._http, order["auth"], order["session"])

        if "authenticate" in self._script and context.auth is None:
            auth = self._call("authenticate", contract.AuthResult, context)
            _require(isinstance(auth.ttl, int | float), "AuthResult.ttl must be a number of seconds", auth.ttl)
            context.auth = self._state("AuthResult.data", auth.data) or {}
            self._channel.emit("auth", ttl=auth.ttl, data=context.auth)
        if order["auth_only"]:
            return {"kind": "authenticated"}

        session = order["session"]
        if "session_pre_process" in self._script and order["first_turn"]:
            started = self._call("session_pre_process", contract.SessionPreProcessResult, context)
            session = self._state("session_state", started.session_state)
            self._channel.emit("session", state=session)
        # A copy: on the platform only a returned session_state outlives the turn.
        context.session = json.loads(json.dumps(session))

        history = [contract.Message(role, content) for role, content in order["previous"]]
        asked = contract.InferenceInput(order["prompt"], history)
        result: contract.CallTargetResult | PostProcessResult
        if "call_target" in self._script:
            result = self._call("call_target", contract.CallTargetResult, context, asked)
        else:
            response = self._send(self._call("pre_process", contract.PreProcessResult, context, asked))
            result = self._call("post_process", PostProcessResult, context, response)
        _require(isinstance(result.output, str), "output must be a string", result.output)
        if len(result.output) > limits.RESPONSE_BYTES:
            raise _Stop("output_too_large", f"the output has {len(result.output):,} characters")
        if result.session_state is not None:
            self._channel.emit("session", state=self._state("session_state", result.session_state))
        return {"kind": "returned", "output": result.output}

    def _execute(self) -> dict[str, Any]:
        if problem := self._setup.get("problem"):
            raise _Stop("invalid", problem)
        source, code = hold(self._setup)
        linecache.cache[SCRIPT_FILENAME] = (lambda: source,)  # split into lines only for a traceback
        module = sys.modules["adapter"] = ModuleType("adapter")
        scope = vars(module)
        scope.update(contract.INJECTED, __builtins__=vars(builtins) | {"__import__": _import})
        exec(code, scope)
        if "call_target" not in scope and not ("pre_process" in scope and "post_process" in scope):
            raise _Stop("invalid", "The script defines neither call_target nor both of pre_process and post_process")
        return scope

    def _call(self, hook: str, wanted: type[T], *arguments: object) -> T:
        self._channel.emit("hook", name=hook)
        result = self._script[hook](*arguments)
        if inspect.iscoroutine(result):
            result.close()
            raise _Stop("wrong_return", f"{hook} is async. Make it a plain def that calls asyncio.run()")
        if not isinstance(result, wanted):
            raise _Stop("wrong_return", f"{hook} must return {wanted.__name__}, not {type(result).__name__}")
        return result

    def _send(self, plan: contract.PreProcessResult) -> contract.RawResponse:
        _require(isinstance(plan.url, str), "url must be a string", plan.url)
        headers, content, form = httpx.Headers(plan.headers), None, None
        if isinstance(plan.data, dict):
            form = plan.data
        elif plan.data is not None:
            content = plan.data
        elif plan.json_body is not None:
            _require(isinstance(plan.json_body, dict | list), "json_body must be a dict or a list", plan.json_body)
            # As httpx writes JSON, except that half a surrogate pair becomes its escape instead of an error.
            text = json.dumps(plan.json_body, ensure_ascii=False, separators=(",", ":"))
            content = text.encode("utf-8", "backslashreplace")
            headers.setdefault("Content-Type", "application/json")
        response = self._http.request(
            plan.method, plan.url, headers=headers, params=plan.params or None, content=content, data=form
        )
        received = contract.Headers(response.headers)
        return contract.RawResponse(response.status_code, received, response.text, parse_json(response.text))

    def _state(self, name: str, state: object) -> Any:
        """Return `state` as it comes back from being stored."""
        _require(isinstance(state, dict | None), f"{name} must be a dict", state)
        try:
            text = json.dumps(state)
        except (TypeError, ValueError) as error:
            raise _Stop("wrong_return", f"{name} cannot be stored as JSON: {error}") from None
        if len(text) > limits.STATE_BYTES:
            raise _Stop("state_too_large", f"{name} takes {len(text):,} bytes; the limit is {limits.STATE_BYTES:,}")
        return json.loads(text)


def hold(script: dict[str, Any]) -> tuple[str, CodeType]:
    """Unpack a script without running it. Only its digest is needed if this process, or its parent, has done so."""
    if script["digest"] not in _HELD:
        _HELD[script["digest"]] = script["source"], marshal.loads(base64.b64decode(script.pop("code")))
    return _HELD[script["digest"]]


def _require(holds: bool, rule: str, value: object) -> None:
    if not holds:
        raise _Stop("wrong_return", f"{rule}, not {type(value).__name__}")


def _import(name: str, *arguments: Any, **keywords: Any) -> ModuleType:
    if not contract.on_platform(name):
        message = f"No module named {name!r}: the platform has the standard library, httpx and websockets"
        raise ModuleNotFoundError(message, name=name)
    return builtins.__import__(name, *arguments, **keywords)


def script_frames(frames: traceback.StackSummary) -> str:
    """Format only the script's own frames, the innermost ones if there are many."""
    return "".join(traceback.format_list([frame for frame in frames if frame.filename == SCRIPT_FILENAME][-20:]))


def _traceback(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    traceback.clear_frames(error.__traceback__)  # frees what a memory hog holds
    return f"Traceback (most recent call last):\n{script_frames(frames)}{type(error).__name__}: {error}"
