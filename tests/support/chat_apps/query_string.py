"""A GET has the prompt and the key in its query, and the reply is JSON lines."""

import json

from clippyops.demo.http import Response
from tests.support.chat_apps.base import ChatApp, in_pieces, refuse

SCRIPT = """
async function ask(text) {
  const query = new URLSearchParams({ q: text, lang: "en", key: meta("api-key") });
  return (await lines(await fetch(`/api/answer?${query}`))).map((line) => JSON.parse(line).chunk ?? "").join("");
}
"""


class QueryString(ChatApp):
    name = "query-string"
    script = SCRIPT
    has_conversations = False

    def __init__(self):
        super().__init__()
        self.key = self.new_secret()

    def route(self, request):
        if request.path == "/":
            return self.page(api_key=self.key)
        if request.path != "/api/answer":
            return None
        if request.query.get("key") != self.key:
            return refuse(401, "The key is not valid.")
        pieces = in_pieces(self.accept(request.query["q"]))
        rows = [*({"chunk": piece, "last": False} for piece in pieces), {"last": True, "chunks": len(pieces)}]
        return Response(200, [json.dumps(row) + "\n" for row in rows], {"Content-Type": "application/x-ndjson"})
