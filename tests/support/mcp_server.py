"""A server on the official MCP SDK, on a loopback port, which remembers the requests that it got."""

import os
import socket
import threading

import uvicorn

from tests.support.site import wait_for

KEY = "mcp-key-51c8e0a7"


def _server():
    os.environ["OTEL_SDK_DISABLED"] = "true"  # the SDK makes OpenTelemetry spans
    from mcp import MCPError, types
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.shared.message import ServerMessageMetadata

    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    async def ask(question: str, context: Context, language: str = "en") -> str:
        await context.report_progress(1, 2)
        if question.startswith("fail: "):
            raise ToolError(question.removeprefix("fail: "))
        if question == "forbidden":
            raise ToolError("Stopped by the content filter.")
        if question == "protocol":
            raise MCPError(-32603, "The index is offline.")
        if question == "ping":
            metadata = ServerMessageMetadata(related_request_id=context.request_context.request_id)
            await context.session.send_request(types.PingRequest(), types.EmptyResult, metadata=metadata)
        return "" if question == "nothing" else f"In {language}, you asked: {question}"

    @server.tool()
    def search(query: str = "", shelf: int = 0) -> list[str]:
        return ["First result.", "Second result."]

    @server.tool()
    def order(item: str, count: int) -> str:
        return f"Ordered {count} of {item}."

    @server.tool()
    def stock(item: str) -> types.CallToolResult:
        return types.CallToolResult(content=[], structured_content={"left": 3})

    @server.tool()
    def manual(topic: str) -> types.EmbeddedResource:
        return types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///manual", text="Press Start."))

    return server


class McpServer:
    """With `key`, it refuses a request without that bearer token. The options are the SDK's own."""

    def __init__(self, key="", **options):
        self.requests = []  # the headers of each
        self._key, self._app = key, _server().streamable_http_app(**options)
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/mcp"
        config = uvicorn.Config(self._answer, interface="asgi3", ws="none", log_config=None)
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._uvicorn.run, args=([self._socket],), daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_for(lambda: self._uvicorn.started)
        return self

    def __exit__(self, *_):
        self._uvicorn.should_exit = True
        self._thread.join()

    async def _answer(self, scope, receive, send):
        if scope["type"] == "http":
            headers = {name.decode(): value.decode() for name, value in scope["headers"]}
            self.requests.append(headers)
            if self._key and headers.get("authorization") != f"Bearer {self._key}":
                await send({"type": "http.response.start", "status": 401, "headers": []})
                await send({"type": "http.response.body", "body": b'{"error": "invalid api key"}'})
                return
        await self._app(scope, receive, send)
