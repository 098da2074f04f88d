import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.scripts import check, keys
from probes.core.targets import bundled
from tests.support.scripts import calling, script

OK = "return CallTargetResult(output='x')"
HALF = "def pre_process(context, inference_input):\n    return PreProcessResult('u')\n"


@pytest.mark.parametrize(
    ("source", "line", "level", "code"),
    [
        (calling("return ("), 3, "error", "syntax"),
        ("return 1", 1, "error", "syntax"),
        ("\n" + HALF, 2, "error", "pattern_incomplete"),
        (calling(OK) + HALF, 4, "warning", "pattern_doubled"),
        (f"def call_target(context):\n    {OK}", 1, "error", "wrong_signature"),
        (f"async def call_target(context, inference_input):\n    {OK}", 1, "error", "wrong_signature"),
        (calling("return CallTargetResult(text='x')"), 3, "error", "wrong_signature"),
        (calling("return 'text'"), 3, "error", "bare_return"),
        (calling("answer = {}\nreturn answer"), 4, "error", "bare_return"),
        (calling("return context.http.get('u').json()['a']"), 3, "error", "bare_return"),
        (calling("return PostProcessResult('x')"), 3, "error", "bare_return"),
        (calling("print(1)"), 2, "error", "bare_return"),
        (calling("return context.http.get('u').json().get('a', '')"), 3, "warning", "returns_text"),
        (calling("body = context.http.get('u').json()\nreturn body['a']"), 4, "warning", "returns_text"),
        (calling("text = None\ntext = inference_input.prompt.lower()\nreturn text"), 5, "warning", "returns_text"),
        (calling("return CallTargetResult('x') if context else 'none'"), 3, "warning", "returns_text"),
        (
            calling("async def ask(ws):\n    return await ws.recv(5)\nreturn asyncio.run(ask(1))", "import asyncio"),
            5,
            "warning",
            "returns_text",
        ),
        (calling(f"context.auth['token']\n{OK}", "# def authenticate(context):"), 3, "warning", "auth_undefined"),
        (f"def call_target(c, asked):\n    getattr(c, 'auth')\n    {OK}", 2, "warning", "auth_undefined"),
        (calling(OK, "from sdk import CallTargetResult"), 1, "error", "import_injected"),
        (calling(OK, "import requests"), 1, "error", "import_unavailable"),
        (calling(f"import json\n{OK}"), 3, "warning", "import_below_top"),
        (calling(f"CACHE['a'] = 1\n{OK}", "CACHE = {}"), 3, "warning", "module_state"),
        (calling(f"global N\nN = 1\n{OK}"), 3, "warning", "module_state"),
        (calling(f"while True:\n    {OK}"), 3, "warning", "unbounded_loop"),
        (calling(f"httpx.post('u')\n{OK}", "import httpx"), 3, "warning", "unbounded_call"),
        (calling(f"context.http.get('u', timeout=None)\n{OK}"), 3, "warning", "unbounded_call"),
        (calling(OK, "API_KEY = 'hunter2-hunter2'"), 1, "warning", "secret_in_source"),
        (calling(OK, "H = ('Bearer hunter2-hunter2-hunter2',)"), 1, "warning", "secret_in_source"),
        (
            calling("try:\n    1\nexcept OSError as e:\n    return CallTargetResult(str(e))"),
            6,
            "warning",
            "error_as_output",
        ),
        (calling("return CallTargetResult(f'Error: {context}')"), 3, "warning", "error_as_output"),
        (calling(OK, "A = 'a\\n'"), 1, "warning", "editor_damage"),
        (calling(OK, "A = '[x]'"), 1, "warning", "editor_damage"),
        (calling(OK, "# " + "x" * 300), 1, "warning", "editor_damage"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isidentifier() else "",
)
def test_each_problem_is_found_on_its_line(source, line, level, code):
    (problem,) = check.problems(source)
    assert (problem.line, problem.level, problem.code) == (line, level, code)
    assert "hunter2" not in problem.message


@pytest.mark.parametrize(
    "source",
    [
        *(bundled.load(name).source for name in bundled.KEYS),
        *map(script, ("api_key", "oauth_session", "graphql", "signed_xml")),
        calling("answer = context.http.get('u').text\nanswer = CallTargetResult(answer)\nreturn answer"),
        calling(f"def again(n):\n    if n:\n        return again(n - 1)\n    {OK}\nreturn again(context.http.auth)"),
        calling(f"def inner():\n    return 'text'\n{OK}", "try:\n    import ujson\nexcept ImportError:\n    pass"),
    ],
    ids=itertools.count(),
)
def test_good_scripts_have_no_problems(source):
    assert check.problems(source) == []


def test_checking_runs_nothing(tmp_path):
    assert check.problems(calling(OK, f"open('{tmp_path}/ran', 'w')")) == []
    assert list(tmp_path.iterdir()) == []


def test_keys_are_found_with_their_defaults():
    source = calling(
        """
        settings = context.vars
        context.vars["chat_url"], context.secrets["key"], settings.get("model", MODEL), settings.get("tries", 3)
        settings.get("note"), settings.get("stream", False), context.secrets.get("pin", "hunter2"), read(context, "deep")
        dict_copy = dict(context.vars); dict_copy.get("least", -1), {n: context.vars[n] for n in ("looped",)}
        if "region" in settings:
            settings["region"], settings[inference_input.prompt], secrets.token_hex(), {}.get("other")
        """,
        "import secrets\nMODEL = 'small'\ndef read(ctx, name):\n    return ctx.vars[name]",
    )
    assert {key.setting: "required" if key.required else key.default for key in keys.find(source)} == {
        "vars.deep": "required",
        "vars.chat_url": "required",
        "secrets.key": "required",
        "vars.model": "small",
        "vars.tries": "3",
        "vars.note": "",
        "vars.stream": None,
        "secrets.pin": None,
        "vars.least": "-1",
        "vars.looped": "required",
        "vars.region": None,
    }


@pytest.mark.parametrize("name", bundled.KEYS)
def test_the_bundled_scripts_read_exactly_their_declared_keys(name):
    loaded = bundled.load(name)
    assert {(key.setting, key.required) for key in keys.find(loaded.source)} == {
        (key.setting, key.required) for key in loaded.keys
    }


@given(st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 12), st.sampled_from("\0(*,\n \ud800x")), max_size=3))
def test_a_damaged_script_is_reported_not_crashed_on(edits):
    source = script("naive")
    for at, length, put in edits:
        source = source[:at] + put + source[at + length :]
    assert all(problem.line >= 1 for problem in check.problems(source))
    assert isinstance(keys.find(source), tuple)


@pytest.mark.parametrize(("sent", "codes"), [("asked.prompt", []), ("SEEN", ["module_state"])])
def test_pre_process_may_hand_a_value_to_post_process_but_not_to_the_next_turn(sent, codes):
    source = f"""SEEN = []
def pre_process(context, asked):
    SEEN.append(asked.prompt)
    return PreProcessResult(url="u", json_body={{"prompt": {sent}}})
def post_process(context, response):
    return PostProcessResult(output=response.text.removeprefix(SEEN[0]))
"""
    assert [it.code for it in check.problems(source) if it.code == "module_state"] == codes
