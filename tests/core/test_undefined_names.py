import pytest

from probes.core.scripts import check
from tests.support.scripts import calling


def undefined(body, top=""):
    return [problem.message for problem in check.problems(calling(body, top)) if problem.code == "undefined_name"]


@pytest.mark.parametrize(("expression", "name"), [("promt", "promt"), ("json.dumps(1)", "json")])
def test_a_typo_or_a_forgotten_import_is_found(expression, name):
    assert undefined(f"return CallTargetResult({expression})") == [f"{name} is not defined or imported anywhere."]


def test_every_way_to_define_a_name_counts():
    body = """
        try:
            words: Words = [word for word in os.sep if (seen := word)]
        except OSError as error:
            raise_target_error(str(error))
        match context.vars:
            case {"a": first, **others}:
                return CallTargetResult(helper(words, seen, first, others, parse, lambda part: part))
    """
    assert undefined(body, "import os.path\nfrom json import loads as parse\ndef helper(*parts): return parts") == []
