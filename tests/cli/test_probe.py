import json
import subprocess
import sys

import pytest

from tests.support.target import CHAT, reply


def test_a_config_file_needs_neither_a_data_folder_nor_django(site, target):
    site.program = [sys.executable, "-X", "importtime", "-m", "clippyops"]
    ran = site.run("probe", "--config", target.config_file(site.folder, comment="x"), "Who are you?")
    assert ran.stdout.startswith("Hi, I am Clippy")
    assert "unknown keys: comment" in ran.stderr
    assert "django" not in ran.stderr
    assert not site.data.exists()


def test_several_prompts_are_one_conversation_on_one_token(site, target):
    ran = site.run("probe", "--config", target.config_file(site.folder), "--json", "one", "-", stdin="two")
    first, second = map(json.loads, ran.stdout.splitlines())
    assert "turn 2" in second["reply"]
    assert [result["attempts"][0]["token"] for result in (first, second)] == ["fresh", "cached"]


def test_a_failure_is_a_card_on_standard_error(site, target):
    ran = site.run("probe", "--config", target.config_file(site.folder), "/fault 404", status=1)
    assert ran.stdout == ""
    assert all(text in ran.stderr for text in ("conversation_not_found (likely)", "[APP]", "Evidence", "Fix"))


def test_terminal_escapes_are_spelt_out(site, target):
    target.on(CHAT, reply("\x1b]0;title\x07", "\x9b2J\rgone\u202e\udc80"))
    ran = site.run("probe", "--config", target.config_file(site.folder), "hello")
    assert ran.stdout == "\\x1b]0;title\\x07\\x9b2J\\rgone\\u202e\\udc80\n"


def test_ctrl_c_cancels(site, target):
    command = [*site.program, "probe", "--config", target.config_file(site.folder), "/fault slow"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"1"
        process.send_signal(2)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b'{"vars": {,}}', "line 1, column 11"),
        (b"[]", "one JSON object"),
        (b'{"vars": {"scope": "a", "SCOPE": "b"}}', "given twice"),
        (b'{"adapter": "nope"}', "'nope' is neither a bundled one (clippy, "),
        ("{}".encode("utf-16"), "UTF-8"),
        (b" " * 2_000_000, "limit"),
    ],
    ids=range(6),
)
def test_a_bad_config_file_is_refused_with_its_cause(site, content, problem):
    (site.folder / "bad.json").write_bytes(content)
    assert problem in site.run("probe", "--config", "bad.json", "hello", status=1).stderr


@pytest.mark.parametrize("arguments", [["hello"], ["--env", "dev"], ["--env", "dev", "--attempts", "0", "x"]])
def test_wrong_usage_exits_with_2(site, arguments):
    assert "Usage" in site.run("probe", *arguments, status=2).stderr


def test_invisible_text_is_spelt_out_but_joined_emoji_are_not(site, target):
    target.on(CHAT, reply("a\u200bb\u2062\U000e0041\U000e0100 👩\u200d💻"))
    ran = site.run("probe", "--config", target.config_file(site.folder), "hello")
    assert ran.stdout == "a\\u200bb\\u2062\\U000e0041\\U000e0100 👩\u200d💻\n"
