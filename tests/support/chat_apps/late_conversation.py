"""The first answer supplies the conversation's id, and later messages send it back."""

import uuid

from clippyops.demo.http import as_json
from tests.support.chat_apps.base import ChatApp, refuse

SCRIPT = """
let thread = null;
async function ask(text) {
  const body = { query: text, thread_id: thread, channel: "web" };
  const answer = await (await post("/api/chat", body, { "X-Widget-Token": meta("widget-token") })).json();
  thread = answer.thread_id;
  return answer.output[0].text;
}
"""


class LateConversation(ChatApp):
    name = "late-conversation"
    script = SCRIPT
    typed = ("What is your refund policy?", "Does that cover sale items?")

    def __init__(self):
        super().__init__()
        self.key = self.new_secret("wt_")
        self.threads = []

    def route(self, request):
        if request.path == "/":
            return self.page(widget_token=self.key)
        if request.path != "/api/chat":
            return None
        if request.headers.get("X-Widget-Token") != self.key:
            return refuse(401, "The widget's token is not valid.")
        thread = request.json.get("thread_id")
        if thread is None:
            thread = str(uuid.uuid4())
            self.threads.append(thread)
        if thread not in self.threads:
            return refuse(404, "There is no such thread.")
        output = [{"type": "text", "text": self.accept(request.json["query"], thread)}]
        return as_json({"thread_id": thread, "output": output, "suggestions": ["Talk to a person"]})
