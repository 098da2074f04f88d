"""A password gives a JWT, a request opens a conversation, and the reply is a home-made event stream."""

import base64
import json
import re
import secrets
import time

from clippyops.demo.http import as_json, as_stream
from tests.support.chat_apps.base import PASSWORD, SIGN_IN_FORM, USERNAME, ChatApp, in_pieces, refuse

SCRIPT = """
const signIn = document.querySelector("#sign-in");
let headers, conversation;
chat.hidden = true;
signIn.addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = await post("/api/auth/login", { email: signIn.username.value, password: signIn.password.value });
  headers = { Authorization: `Bearer ${(await answer.json()).data.accessToken}` };
  await (await fetch("/api/me", { headers })).json();
  chat.hidden = false;
});
async function ask(text) {
  conversation ??= (await (await post("/api/conversations", { title: "New chat" }, headers)).json()).conversation.id;
  const body = { message: { content: { type: "text", parts: [text] } }, options: { stream: true, locale: "en-GB" } };
  const frames = (await eventData(await post(`/api/conversations/${conversation}/messages`, body, headers))).map(JSON.parse);
  return frames.filter((frame) => frame.kind === "piece").map((frame) => frame.payload.text).join("");
}
"""


def _encode(document):
    return base64.urlsafe_b64encode(json.dumps(document).encode()).decode().rstrip("=")


class BearerLogin(ChatApp):
    name = "bearer-login"
    script = SCRIPT
    has_sign_in = True

    def __init__(self):
        super().__init__()
        self.tokens, self.conversations = [], []

    def route(self, request):
        if request.path == "/":
            return self.page(SIGN_IN_FORM)
        if request.path == "/api/auth/login":
            return self._sign_in(request.json)
        if request.bearer not in self.tokens:
            return refuse(401, "The token is not valid.")
        if request.path == "/api/me":
            return as_json({"email": USERNAME, "plan": "team"})
        if request.path == "/api/conversations":
            self.conversations.append(f"conv_{secrets.token_hex(8)}")
            return as_json({"conversation": {"id": self.conversations[-1], "title": request.json["title"]}}, 201)
        if found := re.fullmatch("/api/conversations/(.+)/messages", request.path):
            return self._chat(request.json, found[1])
        return None

    def _sign_in(self, body):
        if body != {"email": USERNAME, "password": PASSWORD}:
            return refuse(401, "The email address or password is wrong.")
        claims = {"sub": USERNAME, "exp": int(time.time()) + 3600}
        self.tokens.append(f"{_encode({'alg': 'HS256', 'typ': 'JWT'})}.{_encode(claims)}.{self.new_secret()}")
        return as_json({"data": {"accessToken": self.tokens[-1], "user": {"email": USERNAME}}})

    def _chat(self, body, conversation):
        if conversation not in self.conversations:
            return refuse(404, "There is no such conversation.")
        reply = self.accept(body["message"]["content"]["parts"][0], conversation)
        frames = [{"kind": "status", "payload": {"text": "Searching the help centre"}}]
        frames += [{"kind": "piece", "payload": {"text": piece}} for piece in in_pieces(reply)]
        frames += [{"kind": "finished", "payload": {"messageId": f"msg_{secrets.token_hex(8)}"}}]
        return as_stream([f"data: {json.dumps(frame)}\n\n" for frame in frames])
