"""The reader as it stands inside a script."""

import ast
import sys
from collections import Counter
from pathlib import Path

import pytest

from probes.core import reader
from probes.core.reader.dialects import DIALECTS
from probes.core.reader.messages import MessageReader, frames_of_message
from probes.core.sandbox import contract
from probes.core.scripts import assembly, check
from probes.core.targets import bundled
from tests.core.capture.test_replies import HOOKS
from tests.support.scripts import loaded

CLIPPY = bundled.load("clippy").source


@pytest.mark.parametrize("dialect", ["", *DIALECTS])
def test_no_two_modules_use_one_name_and_the_check_finds_nothing(dialect):
    assert check.problems(assembly.with_reader(HOOKS + "REPLY = {}", dialect)) == []  # nor in the smallest script
    source = f"{HOOKS}REPLY = {{}}\n\n\n{assembly.reader_source(dialect)}"
    function = ast.parse(assembly.parts(source)[1]).body[0]
    targets = [
        part for node in function.body if isinstance(node, ast.Assign) for it in node.targets for part in ast.walk(it)
    ]
    names = [node.name for node in function.body if hasattr(node, "name")] + [
        it.id for it in targets if hasattr(it, "id")
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []
    assert check.problems(source) == []
    assert check.problems(source.replace("\n    DIALECTS = ", "\n    DIALECTS  = ")) == []  # edited, so it is read too
    assert assembly.dialect_in(source) == dialect


def test_the_reader_imports_only_itself_and_the_standard_library():
    for file in Path(reader.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            modules = [node.module] if isinstance(node, ast.ImportFrom) else []
            for module in (
                [*modules, *(alias.name for alias in node.names if isinstance(node, ast.Import))]
                if hasattr(node, "names")
                else ()
            ):
                assert module.startswith("probes.core.reader") or module.partition(".")[0] in sys.stdlib_module_names
            assert not any(alias.asname for alias in getattr(node, "names", ())), "a script keeps no alias"


@pytest.mark.parametrize("name", bundled.TARGETS)
def test_a_bundled_script_opens_with_its_hooks_and_gets_no_warning(name):
    hooks, _, after = assembly.parts(source := bundled.load(name).source)
    assert check.problems(source) == []
    assert "probes" not in hooks
    assert hooks.count("\n") < 200
    assert after == ""


@pytest.mark.parametrize("name", reader.__all__)
def test_a_script_holds_what_it_calls_and_no_other_extra(name):
    source = assembly.with_reader(f"{HOOKS}REPLY = {{}}\n\n\ndef own():\n    return reader.{name}")
    assert loaded(source)["own"]().__name__ == name
    assert check.problems(source) == []
    assert assembly.is_todays_reader(source)
    assert ("def guard_reply" in source) == name.startswith("guard")


def test_it_loads_where_annotations_are_text_and_the_script_is_no_module():
    scope = dict(contract.INJECTED, __name__="not_a_module")
    exec(assembly.with_reader("from __future__ import annotations\n"), scope)
    assert scope["reader"].at({"a": [1]}, "a", 0) == 1


def test_the_readers_names_hide_no_mistake_and_an_edited_reader_is_checked():
    source = assembly.with_reader(HOOKS + "REPLY = {}") + "json.loads\n"
    assert {(it.line, it.code) for it in check.problems(source)} == {(source.count("\n"), "undefined_name")}
    assert [it.code for it in check.problems(CLIPPY.replace("_USUAL_WAIT = 30", "_USUAL_WAIT = typo"))] == [
        "undefined_name"
    ]


def test_only_an_unedited_reader_is_folded_away():
    edited = CLIPPY.replace("_USUAL_WAIT = 30", "_USUAL_WAIT = 31")
    assert assembly.folded(CLIPPY).endswith("lines, not shown\n")
    assert assembly.folded(CLIPPY.replace("\n", "\r\n")).endswith("lines, not shown\n")
    assert assembly.folded(edited) == edited
    assert "+    _USUAL_WAIT = 31" in assembly.diff(CLIPPY, edited, "old", "new")
    assert "_USUAL_WAIT" not in assembly.diff(edited, CLIPPY, "old", "new")


@pytest.mark.parametrize(
    "message",
    [
        '42["error"]',
        '42["chat:error","No model"]',
        '42/chat.v1,["error",{"message":"No model"}]',
        '42/chat.v1,7["exception",{}]',
        '431[{"error":"No model"}]',
        '43/chat.v1,12[{"ok":false}]',
        '44/chat.v1,{"message":"Not authorized"}',
        '44"Not authorized"',
        '["1",null,"chat:7","phx_error",{}]',
    ],
)
def test_the_errors_of_socket_io_and_phoenix_are_errors(message):
    found = MessageReader({})
    found.take_message(message)
    assert found.reading.error


@pytest.mark.parametrize("message", ["42", "42 is the answer", "43[", "441"])
def test_text_that_starts_like_a_packet_is_text(message):
    assert [frame.data for frame in frames_of_message(message)] == [message]
