"""Do the main job with an installed `clippyops`, from another folder: `python -m tests.installed PROGRAM`."""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

from tests.support.site import Site

CLIPPY_VARS = ["auth_url", "endpoint", "scope", "audience", "auth_method", "errors", "cut_reply"]
READER_VARS = ["quiet_tools", "not_replies", "token_counts"]

with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site(Path(folder))) as site:
    site.program = [sys.argv[1]]
    client = site.serve("--demo").admin()
    assert "Send a first probe" in client.get("/").text
    for asset in ("clippyops.css", "probe.js", "clip.svg"):
        client.get(f"/static/{asset}").raise_for_status()
    with client.probing("Who are you?") as response:
        assert "event: delta" in list(response.iter_lines())
    assert client.history()[0]["reply"].startswith("Hi, I am Clippy")
    site.run("validate", "--env", "dev")
    exported = json.loads(site.run("export", "--env", "dev", "--format", "variables").stdout)
    assert [variable["key"] for variable in exported] == [*CLIPPY_VARS, *READER_VARS, "client_id", "client_secret"]
    print(f"{sys.argv[1]} did the main job")
