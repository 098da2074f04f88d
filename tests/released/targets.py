"""The chatbots that a release's environments reach."""

from contextlib import ExitStack, contextmanager

from clippyops.demo.practice import Practice
from tests.support.mcp_server import McpServer
from tests.support.websocket_chat import WebSocketChat


@contextmanager
def serving(wanted=("mcp_url",)):
    """Yield their addresses, by the names that `made.json` gives them. MCP's is slow to start, so it is optional."""
    with ExitStack() as stack:
        practice = Practice(pace=0)
        practice.server.start()
        stack.callback(practice.server.stop)
        chat = stack.enter_context(WebSocketChat())
        chat.answers = [{"reply": "Hello from the socket."}, 1000]
        urls = {"url": practice.url, "websocket_url": chat.url}
        if "mcp_url" in wanted:
            urls["mcp_url"] = stack.enter_context(McpServer()).url
        yield urls
