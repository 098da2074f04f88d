import pytest

from probes.core.turn import validation
from probes.core.turn.attempts import Turn, TurnResources
from tests.support.scripts import calling, script
from tests.support.target import CHAT, reply
from tests.support.tls import CA, secure_target

NO_LOGIN = "def authenticate(context):\n    return AuthResult(60, {})"


@pytest.fixture
def climb(launcher):
    def run(config):
        made = validation.Validator(Turn(config, validation.ASK, TurnResources(launcher)))
        made.seen = list(made.events())
        made.marks = " ".join(rung.state[:4] for rung in made.checks)
        return made

    return run


@pytest.mark.parametrize(
    ("change", "marks"),
    [
        ({}, "pass pass pass pass pass pass pass pass"),
        ({"endpoint": ""}, "fail skip skip skip skip skip skip skip"),
        ({"secrets": {"client_secret": "another-secret"}}, "pass pass fail skip skip skip skip skip"),
        ({"scope": "profile"}, "pass pass pass warn pass pass fail skip"),
        ({"expect": {"audience": "other"}}, "pass pass pass fail pass pass pass pass"),
        ({"source": calling("return CallTargetResult('hi')", NO_LOGIN)}, "pass skip skip skip skip skip pass skip"),
        ({"source": calling("1 / 0")}, "pass skip skip skip skip skip skip fail"),
        ({"source": calling("return CallTargetResult('hi')")}, "pass skip skip skip skip skip pass skip"),
    ],
)
def test_each_rung_has_a_mark(climb, target, change, marks):
    made = climb(target.config(**change))
    assert (made.marks, made.passed) == (marks, "fail" not in marks)


def test_the_first_rungs_come_before_the_reply(climb, target):
    order = [
        event.data.get("name", event.kind) for event in climb(target.config()).seen if event.kind in ("rung", "delta")
    ]
    assert order[:6] == ["settings", "identity", "token", "claims", "target", "delta"]


def test_an_open_target_is_a_warning(climb, target):
    target.on(CHAT, reply("hi"))
    made = climb(target.config())
    assert (made.marks, made.passed) == ("pass pass pass pass pass warn pass pass", True)
    assert [bool(request.bearer) for request in target.sent_to(CHAT)] == [True, False]


def test_a_misread_fails(climb, target):
    target.on(CHAT, reply("I will ", "NOT\u2028", "help"))
    made = climb(target.config(script("naive")))
    assert (made.checks[-1].state, made.passed) == ("failed", False)


def test_a_certificate_near_its_end_is_a_warning(climb, tmp_path):
    with secure_target(tmp_path, days=5) as target:
        rung = climb(target.config(connection={"ca_bundle": CA})).checks[1]
    assert (rung.state, rung.detail) == ("warned", "TLS verified; the certificate has 5 days left.")


def test_a_request_with_a_key_in_its_body_is_not_repeated_as_anonymous(climb, target):
    target.on(CHAT, reply("hi"))
    body = """
key = context.secrets["client_secret"]
sent = {"message": inference_input.prompt, "key": key}
context.http.post(context.vars["endpoint"], json=sent, headers={"X-API-Key": key})
return CallTargetResult("hi")"""
    rung = climb(target.config(calling(body))).checks[5]
    assert (rung.state, "in the URL or the body" in rung.detail, len(target.sent_to(CHAT))) == ("skipped", True, 1)
