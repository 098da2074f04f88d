"""The page sends the whole history each time, and the reply streams as OpenAI's do."""

import json

from clippyops.demo.http import as_stream
from tests.support.chat_apps.base import ChatApp, in_pieces, refuse, reply_to

SCRIPT = """
const messages = [{ role: "system", content: "You are the shop's assistant." }];
async function ask(text) {
  messages.push({ role: "user", content: text });
  const body = { model: "shop-small", messages, temperature: 0.2, stream: true };
  const data = await eventData(await post("/v1/chat/completions", body, { Authorization: `Bearer ${meta("api-key")}` }));
  const content = data.slice(0, -1).map((chunk) => JSON.parse(chunk).choices[0].delta.content ?? "").join("");
  messages.push({ role: "assistant", content });
  return content;
}
"""
SYSTEM = {"role": "system", "content": "You are the shop's assistant."}


def _chunk(delta, finish_reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'id': 'chatcmpl-1', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"


class MessageList(ChatApp):
    """A conversation is known by its first prompt."""

    name = "message-list"
    script = SCRIPT
    typed = ("What is your refund policy?", "Does that cover sale items?")

    def __init__(self):
        super().__init__()
        self.key = self.new_secret("sk-")

    def route(self, request):
        if request.path == "/":
            return self.page(api_key=self.key)
        if request.path != "/v1/chat/completions":
            return None
        if request.bearer != self.key:
            return refuse(401, "The API key is not valid.")
        messages = request.json["messages"]
        prompts = [message["content"] for message in messages if message["role"] == "user"]
        expected = [SYSTEM]
        for prompt in prompts:
            expected += [{"role": "user", "content": prompt}, {"role": "assistant", "content": reply_to(prompt)}]
        if messages != expected[:-1]:
            return refuse(400, "The history is not what was said.")
        pieces = [_chunk({"content": piece}) for piece in in_pieces(self.accept(prompts[-1], prompts[0]))]
        return as_stream([_chunk({"role": "assistant"}), *pieces, _chunk({}, "stop"), "data: [DONE]\n\n"])
