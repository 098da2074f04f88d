from tests.routes.tables import API

CAPTURE = """curl http://127.0.0.1:9/ask --json '{{"q": "hello there"}}'"""  # the braces are doubled for a form
DRY_RUN = {"name": "shop", "capture": CAPTURE.format(), "prompt": "hello there", "dry_run": True}
ROWS = [
    ("viewer", "GET /connect/"),
    ("engineer", "POST /connect/", {"text": CAPTURE, "prompt": "hello there"}),
    ("viewer", "GET /connect/review/"),
    ("engineer", "POST /connect/review/", {"draft": "{sealed_draft}"}),
    ("engineer", f"POST {API}/adapters/from-capture", DRY_RUN),
]


def prepare(world):
    role = world.role if world.role in ("engineer", "operator") else "admin"  # a page is for the one user
    page = world.as_role(role).post("/connect/", {"text": DRY_RUN["capture"], "prompt": "hello there"})
    return {"sealed_draft": page.context["sealed"]}
