"""Which keys a script reads, whether it needs them, and their defaults."""

import pytest

from probes.core.scripts import keys
from probes.core.scripts.script import Key
from probes.core.targets import bundled
from tests.support.scripts import calling

HELPERS = {
    "get": "return context.vars.get(name, default)",
    "or": "return (context.vars.get(name) or default).strip()",
    "try": "try:\n        return context.vars[name]\n    except KeyError:\n        return default",
    "broad try": "try:\n        value = context.vars[name]\n    except Exception:\n        value = None\n    return value or default",
    "in": "if name in context.vars:\n        return context.vars[name]\n    return default",
    "conditional": "return context.vars[name] if name in context.vars else default",
    "is none": "value = context.vars.get(name)\n    return default if value is None else str(value)",
    "subscript or": "return context.vars[name] or default",
    "getattr": "held = getattr(context, 'vars', None) or {}\n    return held.get(name, default)",
    "nested": "return inner(context.vars, name, default)\ndef inner(held, key, other):\n    return held.get(key, other)",
}


def found(body, top=""):
    return {key.setting: "required" if key.required else key.default for key in keys.find(calling(body, top))}


@pytest.mark.parametrize("helper", HELPERS.values(), ids=HELPERS)
def test_a_helper_with_a_default_makes_a_key_optional(helper):
    body = "var(context, 'a', 'one'), var(context, default=TWO, name='b'), var(context, 'c')"
    top = f"TWO = 'two'\ndef var(context, name, default='usual'):\n    {helper}"
    assert found(body, top) == {"vars.a": "one", "vars.b": "two", "vars.c": "usual"}


def test_a_helper_that_fails_without_a_default_needs_the_key():
    top = """
        def var(context, name, *, default=None):
            try:
                return context.vars[name]
            except KeyError:
                if default is None:
                    raise
                return default
    """
    assert found("var(context, 'a'), var(context, 'b', default='x')", top) == {"vars.a": "required", "vars.b": "x"}


def test_one_helper_can_read_both_vars_and_secrets():
    top = "def pick(held, name, default=''):\n    return held.get(name, default)"
    body = "pick(context.vars, 'a', 'x'), pick(context.secrets, 'b', 'hunter2'), pick({}, 'c')"
    assert found(body, top) == {"vars.a": "x", "secrets.b": None}


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("context.vars.get('a') or 'x'", "x"),
        ("(context.vars.get('a') or '').strip() or 'x'", "x"),
        ("context.vars.get('a', 'first') or 'x'", "first"),
        ("context.vars.get('a') or inference_input.prompt or 'x'", ""),
        ("context.vars.get('a') == 'on' or 'x'", ""),
        ("context.vars.get('a') or 'x', context.vars.get('a') or 'y'", None),
        ("context.vars['a'] if 'a' in context.vars else 'x'", "x"),
        ("context.vars['a'] or 'x'", "required"),
        ("try:\n    a = context.vars['a']\nexcept KeyError:\n    a = 1", None),
        ("try:\n    a = body[context.vars['a']]\nexcept KeyError:\n    pass", "required"),
        ("with suppress(KeyError):\n    a = context.vars['a']", None),
        ("try:\n    a = context.vars['a']\nexcept KeyError:\n    raise_target_error('no')", "required"),
        ("try:\n    a = context.vars['a']\nexcept Exception:\n    return CallTargetResult('')", "required"),
        ("def flag(name, yes):\n    return yes if context.vars.get(name) else 'no'\nflag('a', 'yes')", ""),
        ("def url(name, path):\n    return context.vars[name] + path\nurl('a', '/chat')", "required"),
        ("def again(name):\n    return context.vars.get(name) or again(name)\nagain('a')", ""),
        (
            "class C:\n    def var(self, name, default):\n        return context.vars.get(name, default)\nC().var('a', 'x')",
            "x",
        ),
    ],
)
def test_the_default_is_what_the_script_would_use(body, wanted):
    assert found(body) == {"vars.a": wanted}


@pytest.mark.parametrize(("name", "var"), [("clippy", "scope"), ("openai", "key_header"), ("openai", "stream_options")])
def test_a_copy_of_a_bundled_script_gets_the_declared_default(name, var):
    script = bundled.load(name)
    (key,) = (key for key in keys.find(script.source) if key.name == var)
    assert key.default == script.key(var, secret=False).default


@pytest.mark.parametrize(
    ("body", "is_read"),
    [
        ("context.secrets['token']", True),
        ("context.secrets[NAMES[0]], {'token': 1}", True),
        ("'Bearer {token}'.format(**context.secrets)", True),
        ("context.secrets['access_token']", False),
        ("pass  # context.secrets['token']", False),
        ("{'token': context.secrets['other']}", False),
        ("context.vars['token']", False),
        ("context.secrets[NAMES[0]], 'access_token'", False),
    ],
)
def test_a_mention_is_not_a_read(body, is_read):
    token = Key("token", secret=True)
    assert keys.never_read(calling(body), [token]) == ([] if is_read else [token])
