"""Colour and progress are for a person at a terminal."""

import contextlib
import os
import pty
import time

import pytest

from clippyops.demo.http import as_stream
from tests.support.target import CHAT, deltas


def on_a_terminal(site, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        with site.open(arguments, stdout=theirs, stderr=theirs):
            os.close(theirs)
            shown = b""
            with contextlib.suppress(OSError):  # how a terminal says that its program has ended
                while data := screen.read(4096):
                    shown += data
        return shown.decode()


@pytest.fixture
def slow_failure(site, target):
    def frames():
        time.sleep(1.5)
        yield deltas("cut")

    site.env.pop("NO_COLOR", None)
    target.on(CHAT, lambda _: as_stream(frames()))
    return "probe", "--config", target.config_file(site.folder), "hello"


def test_a_terminal_gets_colour_and_progress(site, slow_failure):
    shown = on_a_terminal(site, *slow_failure)
    assert ("\x1b[31mCut off (partial)" in shown, "Waiting for the target" in shown) == (True, True)


def test_a_pipe_gets_neither(site, slow_failure):
    said = site.run(*slow_failure, status=1).stderr
    assert (said.startswith("Cut off (partial)"), "\x1b" in said) == (True, False)


def test_no_color_is_obeyed(site, slow_failure):
    site.env["NO_COLOR"] = "1"
    shown = on_a_terminal(site, *slow_failure)
    assert ("partial" in shown, "\x1b" in shown) == (True, False)


def test_the_first_command_says_that_it_sets_up_the_database(site):
    assert ["Setting up the database" in on_a_terminal(site, "env", "list") for _ in range(2)] == [True, False]
