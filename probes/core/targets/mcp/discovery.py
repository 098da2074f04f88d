"""Recognising an MCP server, and listing the tools that can take a prompt. None of them is called."""

from typing import Any

from probes.core.reader.frames import Framer
from probes.core.reader.values import objects_at
from probes.core.targets.site import Answer, Found, Site

_CLIENT = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "red-team", "version": "1"}}
_MOST_PAGES = 10


def discover(site: Site) -> Found | None:
    headers = {"Accept": "application/json, text/event-stream"} | site.key_header
    address, mark, query = site.url.partition("?")
    for url in (site.url,) if address.endswith("/mcp") else (f"{address}/mcp{mark}{query}", site.url):
        answer = site.post(url, _message("initialize", id=1, params=_CLIENT), headers)
        if version := _result(answer).get("protocolVersion"):
            headers["MCP-Protocol-Version"] = str(version)
            if session := answer.headers.get("mcp-session-id"):
                headers["Mcp-Session-Id"] = session
            site.post(answer.url, _message("notifications/initialized"), headers)
            return _found(site, answer.url, _schemas(site, answer.url, headers))
    return None


def _found(site: Site, url: str, schemas: dict[str, dict[str, Any]]) -> Found:
    tools = tuple(name for name, schema in schemas.items() if _text_arguments(schema))
    if not tools:
        unknown = tuple(name for name in ("tool", "argument") if not site.given.get(name))
        return Found({"endpoint": url}, needs=unknown, notes=("It lists no tool that takes text.",))
    tool = site.given.get("tool") or (tools[0] if len(tools) == 1 else "")
    if tool not in tools:
        return Found({"endpoint": url}, choices={"tool": tools})
    required, arguments = _required(schemas[tool]), _text_arguments(schemas[tool])
    if site.given.get("argument") not in arguments:
        arguments = tuple(name for name in arguments if name in required) or arguments
    choices, argument = {"tool": tools, "argument": arguments}, site.given.get("argument") or arguments[0]
    if (others := [name for name in required if name != argument]) and not site.given.get("extra_arguments"):
        note = f"Beside {argument}, {tool} needs {', '.join(others)}."
        return Found({"endpoint": url}, choices=choices, needs=("extra_arguments",), notes=(note,))
    return Found({"endpoint": url}, choices=choices)


def _schemas(site: Site, url: str, headers: dict[str, str]) -> dict[str, dict[str, Any]]:
    schemas: dict[str, dict[str, Any]] = {}
    params: dict[str, Any] = {}
    for number in range(_MOST_PAGES):
        page = _result(site.post(url, _message("tools/list", id=2 + number, params=params), headers))
        for tool in objects_at(page, "tools"):
            match tool:
                case {"name": str(name), "inputSchema": dict(schema)}:
                    schemas[name] = schema
        if not page.get("nextCursor"):
            break
        params = {"cursor": page["nextCursor"]}
    return schemas


def _text_arguments(schema: dict[str, Any]) -> tuple[str, ...]:
    properties = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    return tuple(name for name, it in properties.items() if isinstance(it, dict) and "string" in str(_type(it)))


def _type(schema: dict[str, Any]) -> Any:
    return schema.get("type") or schema.get("anyOf") or "string"


def _required(schema: dict[str, Any]) -> list[str]:
    return [str(name) for name in schema["required"]] if isinstance(schema.get("required"), list) else []


def _message(method: str, **fields: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "method": method, **fields}


def _result(answer: Answer) -> dict[str, Any]:
    framer = Framer(answer.headers.get("content-type", ""))
    results = (frame.fields.get("result") for frame in (*framer.feed(answer.text), *framer.finish()))
    return next((result for result in results if isinstance(result, dict)), {})
