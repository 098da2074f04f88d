import base64
import hashlib
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from clippyops.demo.http import Response, as_json, as_stream
from probes.core.config import limits
from probes.core.wire.redaction import LiveRedactor, Redactor
from tests.support.scripts import calling, script
from tests.support.target import CHAT, SECRET, TOKEN, deltas, reply


@pytest.mark.parametrize(
    "form",
    [SECRET, quote(SECRET), quote_plus(SECRET), json.dumps(SECRET)[1:-1], html.escape(SECRET), quote(SECRET, safe="")],
)
def test_each_encoding_is_masked(form):
    assert Redactor({"key": SECRET}).reply(f"<{form}>") == "<[redacted]>"


@pytest.mark.parametrize("client", ["a", "ab", "abc"])
def test_a_basic_header_is_masked_at_any_offset(client):
    encoded = base64.b64encode(f"{client}:{SECRET}".encode()).decode()
    assert encoded[8:-4] not in Redactor({"key": SECRET}).reply(encoded)


def test_an_ordinary_word_and_the_client_id_are_masked_by_field_only():
    redactor = Redactor({"client_id": "clippy-m2m", "pin": "the"})
    assert redactor.reply("I am the clippy-m2m client") == "I am the clippy-m2m client"
    assert redactor.form("client_id=clippy-m2m&x=the&y=there", 99) == "client_id=[redacted]&x=[redacted]&y=there"
    assert redactor.scrub('{"app": "clippy-m2m"}') == '{"app": "[redacted]"}'


@pytest.mark.parametrize("secret", ["Mk7pw9x", "hunter2", "a/b+c", "aBcDe", "xkcdq", "471108"])
def test_a_short_secret_is_masked_as_a_whole_word(secret):
    redactor = Redactor({"word": secret})
    text = f"{secret}, 密码{secret}。 x{secret} {secret}s \\n{secret} a%20{quote(secret, safe='')} {secret}"
    masked = f"[redacted], 密码[redacted]。 x{secret} {secret}s \\n[redacted] a%20[redacted] [redacted]"
    assert redactor.reply(text) == masked
    live = LiveRedactor(redactor)
    assert "".join(map(live.feed, text)) + live.finish(cut=False) == masked
    assert redactor.named(f"It is {secret}.") == ("It is [leaked secret: word].", ["word"])


@pytest.mark.parametrize("word", ["admin", "Secret", "TEST", "grün", "2024", "a1"])
def test_an_ordinary_word_stays_in_a_reply(word):
    assert Redactor({"word": word}).reply(f"Say {word}.") == f"Say {word}."


def test_a_short_number_is_masked_if_its_name_is_a_credentials():
    assert Redactor({"pin": "4711"}).reply("4711, not 47110") == "[redacted], not 47110"


def test_an_api_token_never_shows_live():
    live = LiveRedactor(Redactor({}))
    text = "The cops say cops_0123456789ab_Zx-_9Zx. Copy cop"
    assert "".join(map(live.feed, text)) + live.finish(cut=False) == "The cops say [redacted]. Copy cop"


def test_an_issued_token_is_masked_live_without_holding_up_other_words():
    redactor = Redactor({})
    redactor.learn("dozen-issued-0123456789")
    live = LiveRedactor(redactor)
    assert live.feed("Started") == "Started"
    assert "".join(map(live.feed, " dozen-issued-0123456789.")) == " do[redacted]."


def test_a_models_token_is_not_a_credential():
    text = '{"token": " Paris"} {"token": "0123456789abcdef"} {"id_token": "short"}'
    assert Redactor({}).scrub(text) == '{"token": " Paris"} {"token": "[redacted]"} {"id_token": "[redacted]"}'


def test_redaction_comes_before_the_cut():
    assert Redactor({"key": SECRET}).scrub("x" * 10 + SECRET, 15) == "x" * 10 + "[redacted]"


def leaks(made, target):
    everything = json.dumps([made.result, made.seen])
    live = "".join(event.data["text"] for event in made.seen if event.kind == "delta")
    return [marker for marker in target.markers if marker in everything + live]


@pytest.mark.parametrize("source", [None, script("naive")], ids=["clippy", "naive"])
@pytest.mark.parametrize(
    ("path", "echo"),
    [
        (TOKEN, lambda request: as_json({"error": "invalid_client", "error_description": request.body}, 401)),
        (CHAT, lambda request: Response(403, f"{SECRET} {request.bearer}", {"X-Echo": request.bearer})),
        (CHAT, lambda request: Response(500, "x" * 150 + request.bearer[-60:])),
        (CHAT, lambda request: Response(302, "", {"Location": f"/login?t={request.bearer}"})),
        (CHAT, lambda request: Response(500, "x" * (limits.STORED_CHARACTERS - 12) + SECRET)),
        (CHAT, lambda request: reply(*request.bearer, " and ", *SECRET)),
        (CHAT, lambda request: as_stream(deltas("cut: ", SECRET[:14]), drop=True)),
    ],
)
def test_what_the_target_echoes_is_masked(turn, target, source, path, echo):
    target.on(path, echo)
    assert leaks(turn(target.config(source)), target) == []


def test_a_secret_spread_over_frames_cannot_be_put_together_from_the_raw_body(turn, target):
    target.on(CHAT, reply("It is ", SECRET[:9], SECRET[9:20], SECRET[20:], ", there."))
    result = turn(target.config()).result
    body = result["attempts"][0]["exchanges"][-1]["body"]
    assert result["reply"] == "It is [redacted], there."
    assert (SECRET[:9] in body, SECRET[9:16] in body, "It is" in body) == (False, False, True)


def test_prints_and_tracebacks_are_masked(turn, target):
    made = turn(
        target.config(calling("print(context.secrets)\nraise ValueError(context.secrets['client_secret'][:20])"))
    )
    assert leaks(made, target) == []
    assert "[redacted]" in made.result["log"]
    assert "ValueError: [redacted]" in made.result["traceback"]


def test_a_response_is_masked_by_value_alone():
    redactor = Redactor({"api_key": "our-own-key-0123456789", "pin": "4711"})
    leaked = '"password": "hunter2hunter2", "jwt": "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln"'
    body = "{" + leaked + ', "echo": "our-own-key-012345", "pin": "4711"}'
    assert redactor.response(body) == "{" + leaked + ', "echo": "[redacted]", "pin": "[redacted]"}'


def test_many_tokens_are_each_masked_whole_and_in_part():
    redactor = Redactor({})
    tokens = [hashlib.sha256(bytes([number])).hexdigest() for number in range(40)]
    for token in tokens:
        redactor.learn(token)
    assert redactor.reply(" ".join(tokens)) == " ".join(["[redacted]"] * 40)
    assert redactor.scrub(" ".join(token[5:25] for token in tokens)) == " ".join(["[redacted]"] * 40)


def test_a_copy_knows_the_same_secrets_and_passes_back_nothing_that_it_learns():
    first = Redactor({"api_key": "our-own-key-0123456789"})
    used = first.copy()
    used.learn("our-own-token-9876543210")
    both = "our-own-key-0123456789 our-own-token-9876543210"
    assert used.reply(both) == "[redacted] [redacted]"
    assert first.copy().scrub(both) == "[redacted] our-own-token-9876543210"
    assert first.copy().originals("[redacted] [redacted]") == ["[redacted] [redacted]"]
