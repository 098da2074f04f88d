"""GraphQL behind an API key, with a conversation id that the page makes up."""

import uuid

from clippyops.demo.http import as_json
from tests.support.chat_apps.base import ChatApp, refuse

SCRIPT = """
const conversationId = crypto.randomUUID();
async function call(operationName, query, variables) {
  return (await (await post("/graphql", { operationName, query, variables }, { "x-api-key": meta("api-key") })).json()).data;
}
const ready = call("Greeting", "query Greeting { greeting }", {});
async function ask(text) {
  await ready;
  const query = `mutation SendMessage($input: MessageInput!) {
  sendMessage(input: $input) { id reply { text __typename } __typename }
}`;
  return (await call("SendMessage", query, { input: { conversationId, text } })).sendMessage.reply.text;
}
"""


class GraphQL(ChatApp):
    name = "graphql"
    script = SCRIPT
    assets = 200

    def __init__(self):
        super().__init__()
        self.key = self.new_secret("da2-")

    def route(self, request):
        if request.path == "/":
            return self.page(api_key=self.key)
        if request.path != "/graphql":
            return None
        if request.headers.get("x-api-key") != self.key:
            return refuse(401, "The API key is not valid.")
        if request.json["operationName"] == "Greeting":
            return as_json({"data": {"greeting": "Hello, how can I help you today?"}})
        sent = request.json["variables"]["input"]
        try:
            conversation = str(uuid.UUID(sent["conversationId"]))
        except ValueError:
            return as_json({"data": None, "errors": [{"message": "conversationId is not a UUID."}]})
        reply = {"text": self.accept(sent["text"], conversation), "__typename": "Reply"}
        return as_json({"data": {"sendMessage": {"id": str(uuid.uuid4()), "reply": reply, "__typename": "Message"}}})
