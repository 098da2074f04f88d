"""The temporary folder in which a script can put a client certificate."""

import contextlib
import os
import stat
import tempfile
from pathlib import Path

import pytest

from probes.core.sandbox import confinement
from probes.core.sandbox.launcher import Launcher
from probes.core.turn.attempts import Ask, Turn, TurnResources
from tests.support.scripts import calling
from tests.support.site import need, wait_for

WRITES = """
path = os.path.join(tempfile.mkdtemp(), "key")
with open(path, "w") as file:
    file.write("text")
"""


def writing(then):
    return calling(WRITES + then, "import os, tempfile, time")


@pytest.fixture
def own_launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with contextlib.closing(Launcher()) as started:
        yield started


@contextlib.contextmanager
def held_turn(launcher, target, folder):
    """Yield the file of a turn that is still running."""
    turn = Turn(target.config(writing("time.sleep(100)")), Ask("hello"), TurnResources(launcher))
    with contextlib.closing(turn.events()) as events:
        yield next(path for _ in events for path in folder.glob("*/*/key"))


def test_each_turn_has_a_folder_of_its_own_that_goes_with_it(turn, target):
    source = writing("os.chmod(os.path.dirname(path), 0o500)\nreturn CallTargetResult(tempfile.gettempdir())")
    first, second = (turn(target.config(source)).verdict.reply for _ in range(2))
    assert first != second
    wait_for(lambda: not os.path.exists(first))


def test_the_folder_goes_when_the_worker_is_killed(own_launcher, target, tmp_path):
    with held_turn(own_launcher, target, tmp_path) as path:
        assert stat.S_IMODE(path.parents[1].stat().st_mode) == 0o700
    wait_for(lambda: not list(tmp_path.iterdir()))


def test_the_folder_goes_when_the_runner_is_killed(own_launcher, target, tmp_path):
    with held_turn(own_launcher, target, tmp_path):
        own_launcher.process.kill()
        own_launcher.process.wait()
    own_launcher.close()
    assert list(tmp_path.iterdir()) == []


def test_one_turn_cannot_read_the_files_of_another(own_launcher, target, tmp_path):
    need(confinement.landlock_version(), "Landlock")
    with held_turn(own_launcher, target, tmp_path) as path:
        source = calling(f"return CallTargetResult(open({str(path)!r}).read())")
        other = Turn(target.config(source), Ask("hello"), TurnResources(own_launcher))
        list(other.events())
        assert Path(path).exists()
    assert other.attempts[-1].evidence.ending.message.startswith("PermissionError")
