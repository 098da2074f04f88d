"""Scripts that misbehave, against a real server."""

import os
import signal

import pytest

from probes.core.sandbox import confinement
from tests.support.scripts import calling
from tests.support.site import descendants, is_running, need, wait_for

LEFTOVER = """
    read, write = os.pipe()
    if not os.fork():
        %s
        os.write(write, b"%%d" %% os.getpid())
        time.sleep(600)
    return CallTargetResult(os.read(read, 20).decode())
"""


@pytest.mark.parametrize(
    ("body", "cause", "told"),
    [
        ("while True: pass", "adapter_timeout", "line 3"),
        ("time.sleep(600)", "adapter_timeout", "deadline"),
        ("signal.signal(signal.SIGALRM, signal.SIG_IGN)\nre.match('(a+)+b', 'a' * 99)", "adapter_timeout", "deadline"),
        ("while True: print('x' * 10000)", "adapter_timeout", "deadline"),
        ("hog = []\nwhile True: hog.append(bytes(50_000_000))", "adapter_crashed", "1024 MB"),
        ("os._exit(7)", "adapter_crashed", "status 7"),
        ("os.abort()", "adapter_crashed", "signal 6"),
        (
            "for fd in range(3, 99):\n    try: os.write(fd, b'junk' + bytes([10]))\n    except OSError: pass",
            "adapter_crashed",
            "channel",
        ),
    ],
    ids=["loop", "sleep", "regex", "flood", "memory", "exit", "abort", "forgery"],
)
def test_each_ends_in_one_outcome_and_the_next_probe_works(turn, target, body, cause, told):
    seconds = 1.5 if cause == "adapter_timeout" else 20
    result = turn(target.config(calling(body, "import os, re, signal, time")), timeout=seconds).result
    assert (result["outcome"], result["diagnosis"]["cause"]) == ("error", cause)
    assert told in " ".join(result["diagnosis"]["evidence"])
    assert len(result["log"]) < 70_000
    assert turn(target.config()).result["outcome"] == "ok"


@pytest.mark.parametrize("escape", ["pass", "os.setsid()"])
def test_a_leftover_child_is_killed(turn, target, escape):
    need(escape == "pass" or os.path.exists(f"/proc/self/task/{os.getpid()}/children"), "Linux")
    pid = int(turn(target.config(calling(LEFTOVER % escape, "import os, time"))).result["reply"])
    assert wait_for(lambda: not is_running(pid))


def test_a_worker_inherits_no_variable(turn, target):
    names = turn(target.config(calling("return CallTargetResult(' '.join(os.environ))", "import os"))).result["reply"]
    ours = {"MALLOC_ARENA_MAX", "MALLOC_MMAP_THRESHOLD_", "PATH", "LC_ALL", "LD_LIBRARY_PATH", "TMPDIR"}
    ours.add("__CF_USER_TEXT_ENCODING")  # macOS sets it
    assert set(names.split()) <= ours


def test_landlock_keeps_a_script_from_the_keys_the_environment_and_writing(turn, target, tmp_path):
    need(confinement.landlock_version(), "a kernel with Landlock")
    (key := tmp_path / "encryption.keys").write_text("a dummy key")
    tries = [f"open('{key}')", f"os.listdir('{tmp_path}')", f"open('{tmp_path}/new', 'w')", f"os.remove('{key}')"]
    for attempt in [*tries, f"open('/proc/{os.getpid()}/environ')"]:
        assert "PermissionError" in turn(target.config(calling(attempt, "import os"))).result["traceback"], attempt
    assert (
        turn(target.config(endpoint=target.vars["endpoint"].replace("127.0.0.1", "localhost"))).result["outcome"]
        == "ok"
    )


def try_script(client, source):
    fields = {"source": source, "environment": "dev", "prompt": "hello", "confirmed": "on"}
    return client.stream("POST", "/adapters/try/", data=client.form(fields), headers={"Accept": "text/event-stream"})


@pytest.mark.real_children
def test_pages_answer_beside_a_busy_script_and_a_killed_runner_is_replaced(site, target):
    client = site.serve().admin()
    client.configure("dev", target.settings)
    with try_script(client, calling("context.http.get(context.vars['endpoint'])\nwhile True: pass")) as response:
        wait_for(lambda: target.requests)
        assert client.get("/").status_code == 200
        _worker, runner, *scripts = descendants(site.process.pid)
        os.kill(runner, signal.SIGKILL)
        response.read()
    assert client.history()[0]["diagnosis"]["cause"] == "probe_interrupted"
    assert wait_for(lambda: not any(map(is_running, scripts)))
    with client.probing("hello") as response:
        assert '"outcome": "ok"' in response.read().decode()
