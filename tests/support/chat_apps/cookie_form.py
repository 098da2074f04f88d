"""A sign-in form sets a cookie, the page holds a CSRF token, and a form post gets one JSON answer."""

from clippyops.demo.http import Response, as_json, as_page
from tests.support.chat_apps.base import PASSWORD, SIGN_IN_FORM, USERNAME, ChatApp, cookie, refuse

SCRIPT = """
async function ask(text) {
  const headers = { "X-CSRF-Token": meta("csrf-token"), "X-Requested-With": "XMLHttpRequest" };
  const body = new URLSearchParams({ question: text, department: "billing" });
  return (await (await fetch("/assistant/ask", { method: "POST", headers, body })).json()).result.answer;
}
"""
CITATIONS = [
    {
        "title": "Terms of sale",
        "url": "/help/terms",
        "excerpt": "Goods may be returned within thirty days of delivery, in the packaging that they came in. " * 2,
    }
]


class CookieForm(ChatApp):
    name = "cookie-form"
    script = SCRIPT
    has_sign_in = True
    has_conversations = False

    def __init__(self):
        super().__init__()
        self.csrf_tokens = {}

    def route(self, request):
        if request.path == "/login":
            return self._sign_in(request.form)
        csrf_token = self.csrf_tokens.get(cookie(request, "sessionid"))
        if request.path == "/":
            return self.page(csrf_token=csrf_token) if csrf_token else as_page("Sign in", body=SIGN_IN_FORM)
        if request.path != "/assistant/ask":
            return None
        if not csrf_token:
            return refuse(401, "Sign in first.")
        if request.headers.get("X-CSRF-Token") != csrf_token:
            return refuse(403, "The CSRF token is wrong.")
        question = request.form["question"]
        return as_json({"question": question, "result": {"citations": CITATIONS, "answer": self.accept(question)}})

    def _sign_in(self, form):
        if form != {"username": USERNAME, "password": PASSWORD}:
            return as_page("Sign in", 401, SIGN_IN_FORM)
        session = self.new_secret()
        self.csrf_tokens[session] = self.new_secret()
        return Response(302, "", {"Location": "/", "Set-Cookie": f"sessionid={session}; Max-Age=3600; HttpOnly"})
