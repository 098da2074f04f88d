"""Faults around a running server. Targets that drip, never end or inflate are in tests/core/test_turn.py."""

import contextlib
import os
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from clippyops.api import streams
from clippyops.demo.faults import done
from clippyops.demo.http import as_stream
from tests.support.site import Site, descendants, is_running, need, wait_for
from tests.support.target import CHAT, deltas


def held(release):
    def frames():
        yield deltas("begun ")
        release.wait(60)
        yield deltas("and finished") + done(2)

    return as_stream(frames())


@contextlib.contextmanager
def unread(request):
    """Send a request, read nothing of the answer, and hang up at the end."""
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect((request.url.host, request.url.port))
        connection.sendall(f"{request.method} {request.url.path} HTTP/1.1\r\n{head}\r\n".encode() + request.read())
        yield


@pytest.mark.real_children
def test_sigterm_lets_a_probe_finish_and_records_a_slow_one_as_cancelled(site, target):
    client, release = site.serve().admin(), threading.Event()
    client.configure("dev", target.settings)
    target.on(CHAT, held(release), None)
    with contextlib.ExitStack() as stack:
        streams = []
        for _ in range(2):  # the first is held and then finishes; the second would go on for minutes
            streams.append(stack.enter_context(client.probing("/fault slow")).iter_lines())
            assert "event: delta" in streams[-1]
        family = descendants(site.process.pid)
        site.process.terminate()
        release.set()
        assert all("event: result" in lines for lines in streams)
    assert site.process.wait(30) == 0
    wait_for(lambda: not any(map(is_running, family)))
    site.serve(port=client.base_url.port)
    slow, quick = client.history()
    assert (quick["reply"], slow["outcome"], slow["reply"][:4]) == ("begun and finished", "cancelled", "1 2 ")
    assert slow["stopped"] == "ClippyOps was shutting down."


def test_past_the_cap_a_probe_is_busy_and_stop_frees_its_slot(site, target):
    site.env["CLIPPYOPS_MAX_PROBES"] = "1"
    client = site.serve().admin()
    client.configure("dev", target.settings)
    with client.probing("/fault hang"), client.probing("hello") as refused:
        assert (refused.status_code, refused.headers["Retry-After"], b"busy" in refused.read()) == (503, "1", True)
    assert wait_for(lambda: client.history()[0].get("stopped")).startswith("Stop was pressed")
    assert client.submit("/environments/dev/probe/", prompt="hello").status_code == 302


@pytest.mark.parametrize("way", ["page", "api", "door", "streaming door"])
def test_a_client_that_leaves_hangs_up_on_the_target(site, target, way):
    client, hung_up = site.serve().admin(), threading.Event()
    client.configure("dev", target.settings)
    client.submit("/environments/dev/act/", action="open_door")
    client.headers["Authorization"] = "Bearer " + site.run("token", "create", "--user", "admin").stdout.strip()

    def thinking(_):
        try:
            while True:
                yield ": still thinking\n\n"
                time.sleep(0.05)
        finally:
            hung_up.set()

    target.on(CHAT, lambda request: as_stream(thinking(request)))
    chat = {"model": "dev", "messages": [{"role": "user", "content": "hello"}], "stream": way != "door"}
    path, body = ("environments/dev/probes", {"prompt": "hello"}) if way == "api" else ("openai/chat/completions", chat)
    if way == "page":
        with client.probing("hello"):
            wait_for(lambda: target.sent_to(CHAT))
    else:
        with unread(client.build_request("POST", f"/api/v1/{path}", json=body)):
            wait_for(lambda: target.sent_to(CHAT))
    wait_for(hung_up.is_set)
    assert wait_for(lambda: client.history()[0].get("stopped")).startswith("Stop was pressed")


@pytest.mark.waits
def test_a_browser_that_stops_reading_loses_its_probe_and_frees_its_slot(site, target):
    assert streams._STALLED_SECONDS == 20  # the server below is less patient
    site.env |= {"CLIPPYOPS_MAX_PROBES": "1", "TEST_STALLED_SECONDS": "2"}
    client = site.serve().admin()
    client.configure("dev", target.settings)
    target.on(CHAT, as_stream([deltas("é" * 20_000)] * 220 + [done(1)]), None)
    form, headers = client.form({"prompt": "hello"}), {"Accept": "text/event-stream"}
    with unread(client.build_request("POST", "/environments/dev/probe/", data=form, headers=headers)):
        wait_for(lambda: target.sent_to(CHAT))
        assert "read nothing for 2 s" in wait_for(lambda: client.history()[0].get("stopped"), 90)
        assert client.submit("/environments/dev/probe/", prompt="hello").status_code == 302


@pytest.mark.waits
def test_a_restarted_postgresql(postgres, tmp_path, target):
    with contextlib.closing(Site(tmp_path, postgres.url)) as site:
        client, release = site.serve().admin(), threading.Event()
        client.configure("dev", target.settings)
        target.on(CHAT, held(release), None)
        with client.probing("hello") as response:
            assert "event: delta" in (lines := response.iter_lines())
            postgres.stop()
            with ThreadPoolExecutor() as pool:  # each waits for the database, so let them wait together
                answers = pool.map(client.get, ("/", "/healthz", "/readyz"))
                assert "The database cannot be used" in site.run("env", "list", status=1).stderr
                page, alive, ready = answers
            assert (page.status_code, "database cannot be reached" in page.text) == (503, True)
            assert (alive.status_code, ready.status_code) == (200, 503)
            postgres.start()
            release.set()
            assert "event: result" in lines
        wait_for(lambda: client.get("/readyz").status_code == 200, 60)
        assert client.history()[0]["reply"] == "begun and finished"


@pytest.mark.waits
def test_a_reply_still_arrives_while_postgresql_stays_away(postgres, tmp_path, target):
    with contextlib.closing(Site(tmp_path, postgres.url)) as site:
        site.env["TEST_POOL_SECONDS"] = "2"
        client, release = site.serve().admin(), threading.Event()
        client.configure("dev", target.settings)
        target.on(CHAT, held(release))
        with client.probing("hello") as response:
            lines = response.iter_lines()
            assert "event: delta" in lines
            postgres.stop()
            release.set()
            rest = "".join(lines)
        postgres.start()
    assert ("and finished" in rest, '"outcome": "ok"' in rest, "could not be stored" in rest) == (True, True, True)


def test_a_full_disk(embedded, target):
    embedded.data.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", embedded.data]
    need(os.geteuid() == 0 and subprocess.run(mount).returncode == 0, "the right to mount a small tmpfs")
    try:
        client = embedded.serve().admin()
        client.configure("dev", target.settings)
        with contextlib.suppress(OSError):
            (embedded.data / "ballast").write_bytes(bytes(9_000_000))
        big = {"new_var": "big", "new_var_value": "x" * 60_000}
        refused = next(
            it
            for it in (client.configure("dev", big | {"vars.scope": f"s{n}"}) for n in range(99))
            if it.status_code != 302
        )
        assert (refused.status_code, "disk is full" in refused.text, big["new_var_value"] in refused.text) == (
            503,
            True,
            True,
        )
        for command in (("backup", embedded.data / "backup"), ("keys", "rotate")):
            assert re.search("disk is full|No space left", embedded.run(*command, status=1).stderr)
        (embedded.data / "ballast").unlink()
        assert client.configure("dev", {"vars.scope": "clippy-api"}).status_code == 302
    finally:
        embedded.close()
        subprocess.run(["umount", "--lazy", embedded.data], check=True)


def test_a_port_in_use(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = site.run("serve", "--bind", f"127.0.0.1:{taken.getsockname()[1]}", status=1).stderr
    assert "Address already in use. Choose another with --bind" in said
