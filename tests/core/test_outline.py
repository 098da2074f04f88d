"""Hooks and strings come from a script's syntax tree, never from its text."""

import pytest

from probes.core.scripts.script import Script


@pytest.mark.parametrize(
    ("source", "authenticates"),
    [
        ("def authenticate(context): ...", True),
        ("if True:\n    def authenticate(context): ...", True),
        ("authenticate: object = print", True),
        ("other, authenticate = 1, print", True),
        ("# def authenticate(context):", False),
        ('"""\ndef authenticate(context):\n"""', False),
        ("class Client:\n    def authenticate(self): ...", False),
        ("def outer():\n    def authenticate(): ...", False),
        ("def authenticate(", False),
    ],
)
def test_only_a_top_level_definition_authenticates(source, authenticates):
    assert Script("a", source).authenticates is authenticates


def test_hooks_are_the_platforms_functions_alone():
    source = "# session_pre_process\ndef call_target(context, asked): ...\ndef helper(): ..."
    assert Script("a", source).hooks == {"call_target"}


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ("turns = asked.previous_messages", True),
        ("turns = getattr(asked, 'previous_messages', ())", True),
        ("# previous_messages is not sent", False),
        ("note = 'previous_messages is not sent'", False),
    ],
)
def test_history_is_read_by_code_alone(source, reads):
    assert Script("a", source).reads_history is reads


def test_literals_leave_out_comments_and_docstrings():
    assert Script("a", '"""About."""\nreply = "No " "answer"  # "other"').literals == {"No answer"}
