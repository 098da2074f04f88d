from tests.routes.tables import API, Refusal

CAPTURE = """curl http://127.0.0.1:9/ask --json '{{"q": "hello there"}}'"""  # the braces are doubled for a form
DRY_RUN = {"name": "shop", "capture": CAPTURE.format(), "prompt": "hello there", "dry_run": True}
OF_A_MODEL = """curl http://127.0.0.1:9/v1/chat/completions \\
  --json '{"model": "m", "messages": [{"role": "user", "content": "hi"}], "stream": true}'"""
NO_SCHEME = Refusal(400, "The scheme is missing")
ROWS = [
    ("viewer", "GET /connect/"),
    ("engineer", "POST /connect/", {"text": CAPTURE, "prompt": "hello there"}),
    ("viewer", "GET /connect/review/"),
    ("engineer", "POST /connect/review/", {"draft": "{sealed_draft}"}),
    ("viewer", "GET /connect/app/"),
    ("engineer", "POST /connect/app/", {"draft": "{sealed_app}", "name": "shop"}),
    ("engineer", f"POST {API}/adapters/from-url", {"name": "shop", "url": "chat"}, NO_SCHEME),
    ("engineer", f"POST {API}/adapters/from-capture", DRY_RUN),
]


def prepare(world):
    role = world.role if world.role in ("engineer", "operator") else "admin"  # a page is for the one user
    page = world.as_role(role).post("/connect/", {"text": DRY_RUN["capture"], "prompt": "hello there"})
    known = world.as_role(role).post("/connect/", {"text": OF_A_MODEL})
    return {"sealed_draft": page.context["sealed"], "sealed_app": known.context["sealed"]}
