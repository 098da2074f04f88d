"""The scripts that are written from captures, run by the real core against real sockets."""

import ast
import email
import json
import random
import time
from dataclasses import replace
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import pytest

from clippyops.demo.http import Response, as_json, as_page
from probes.core.capture.code.adapter import script
from probes.core.capture.reply import choices
from probes.core.capture.request import review
from probes.core.capture.request.blueprint import Role
from probes.core.config.settings import Config
from probes.core.scripts import check, keys
from probes.core.scripts.script import Script
from probes.core.turn.conversation import ConversationState
from tests.support import gateways, tls
from tests.support.captures import KEY, OTHER_UUID, REPLY, SITE, TYPED, UUID, answer, capture, jwt, sent
from tests.support.drills import drill_report

READ_REPLY = {"text": ["reply"]}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
AWKWARD = [
    '"',
    "'",
    "\\",
    "\n",
    "\r\n",
    "\t",
    "{",
    "}",
    "[",
    "]",
    "&",
    "=",
    "%41",
    "+",
    "<",
    ">",
    " ",
    "é",
    "📎",
    "$x",
    "--",
]


@pytest.fixture
def adapter(target):
    """Return the settings for a capture's script, pointed at the target."""
    target.on("/chat", as_json({"reply": REPLY}))

    def build(*requests, url=target.url, roles=None, **options):
        moved = [replace(request, url=request.url.replace(SITE, url)) for request in requests]
        blueprint = review.blueprint(capture(*moved), TYPED, roles or {})
        source = script(blueprint, READ_REPLY, **options)
        assert check.problems(source) == []
        assert KEY not in source
        assert {*blueprint.vars, *blueprint.secrets} <= {key.name for key in keys.find(source)}
        return Config(Script("uploaded", source), dict(blueprint.vars), dict(blueprint.secrets))

    return build


@pytest.fixture
def talk(turn, target):
    """Hold one conversation, and return the chat requests that it made."""

    def run(config, *prompts):
        conversation, start = ConversationState(), len(target.sent_to("/chat"))
        for prompt in prompts:
            assert turn(config, prompt, conversation=conversation).result["adapter_output"] == REPLY
        return target.sent_to("/chat")[start:]

    return run


def multipart_field(request):
    message = email.message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\r\n\r\n{request.body}".encode()
    )
    return message.get_payload(1).get_payload(decode=True).decode()


def between(text, before, after):
    assert text.startswith(before)
    assert text.endswith(after)
    return text[len(before) : -len(after)]


MULTIPART = "".join(
    f'--edge\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
    for name, value in (("lang", "en"), ("q", TYPED))
)
PLACES = {
    "nested JSON": (sent("/chat", {"a": [{"b": TYPED}]}), lambda got: got.json["a"][0]["b"]),
    "JSON in a string": (sent("/chat", {"a": json.dumps({"b": TYPED})}), lambda got: json.loads(got.json["a"])["b"]),
    "JSON in a form": (
        sent("/chat", urlencode({"f.req": json.dumps([None, json.dumps([[TYPED]])])}), FORM),
        lambda got: json.loads(json.loads(got.form["f.req"])[1])[0][0],
    ),
    "inline GraphQL": (
        sent("/chat", {"query": f'mutation {{ ask(text: "{TYPED}") {{ reply }} }}'}),
        lambda got: json.loads(between(got.json["query"], "mutation { ask(text: ", ") { reply } }")),
    ),
    "multipart": (
        sent("/chat", MULTIPART + "--edge--\r\n", {"Content-Type": "multipart/form-data; boundary=edge"}),
        multipart_field,
    ),
    "query": (sent(f"/chat?lang=en&q={quote(TYPED)}"), lambda got: got.query["q"]),
    "plain text": (sent("/chat", TYPED, {"Content-Type": "text/plain"}), lambda got: got.body),
    "XML": (sent("/chat", f"<ask><q>{TYPED}</q></ask>"), lambda got: ElementTree.fromstring(got.body)[0].text),
    "longer text": (
        sent("/chat", {"prompt": f"[INST] {TYPED} [/INST]\n"}),
        lambda got: between(got.json["prompt"], "[INST] ", " [/INST]\n"),
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_any_prompt_arrives_intact(place, adapter, talk):
    request, read = PLACES[place]
    chance = random.Random(place)
    prompts = ["".join(AWKWARD), *("".join(chance.choices([*AWKWARD, "word"], k=40)) for _ in range(3))]
    assert [read(got) for got in talk(adapter(request), *prompts)] == prompts


def test_hostile_names_and_values_stay_text(adapter, talk):
    chance = random.Random(15)
    pieces = [*AWKWARD, '"""', "__import__('os')", "#", "\u2028", "\x00", "{context}"]
    texts = ["".join(chance.choices(pieces, k=chance.choice([1, 8, 90]))) for _ in range(40)]
    body = {"q": TYPED, "rest": dict(zip(texts[:20], texts[20:], strict=True)), "numbers": [1.5, None, True, -3]}
    (got,) = talk(adapter(sent("/chat?a'b=%22%5B&c=1&c=2", body, {"X-Odd": "\"'[\\]{x}"})), TYPED)
    assert got.json == body
    assert got.query == {"a'b": '"[', "c": "2"}
    assert got.headers["X-Odd"] == "\"'[\\]{x}"


def test_secrets_arrive_where_they_were(adapter, talk):
    headers = {"Cookie": f"sid={KEY}; _ga=1", "Authorization": "Basic bWU6aG9yc2U="}
    (got,) = talk(adapter(sent(f"/chat?key={KEY}", {"q": TYPED, "pin": 123456}, headers)), TYPED)
    assert got.headers["Cookie"] == f"sid={KEY}"
    assert got.headers["Authorization"] == "Basic bWU6aG9yc2U="
    assert got.query == {"key": KEY}
    assert got.json["pin"] == 123456


def test_uuids_and_times_are_made_afresh(adapter, talk):
    body = {"q": TYPED, "chatId": UUID, "messageId": OTHER_UUID, "ts": 1600000000000}
    config = adapter(sent("/chat", body, {"Idempotency-Key": OTHER_UUID}))
    first, second, other = [*talk(config, "one", "two"), *talk(config, "three")]
    assert first.json["chatId"] == second.json["chatId"]
    assert len({first.json["chatId"], other.json["chatId"], UUID}) == 3
    assert first.json["messageId"] != second.json["messageId"]
    assert first.json["messageId"] == first.headers["Idempotency-Key"]
    assert first.json["ts"] > 1700000000000


def gemini(role, text):
    return {"role": role, "parts": [{"text": text}]}


def usual(role, text):
    return {"role": role, "content": text}


HISTORIES = {
    "with a system message": (
        {"messages": [usual("system", "Be brief."), usual("user", TYPED)]},
        {
            "messages": [
                usual("system", "Be brief."),
                usual("user", "one"),
                usual("assistant", REPLY),
                usual("user", "two"),
            ]
        },
    ),
    "parts": (
        {"contents": [gemini("user", TYPED)]},
        {"contents": [gemini("user", "one"), gemini("model", REPLY), gemini("user", "two")]},
    ),
    "own role names": (
        {"q": TYPED, "log": [{"from": "HUMAN", "text": "Hi"}, {"from": "BOT", "text": "Hello"}]},
        {"q": "two", "log": [{"from": "HUMAN", "text": "one"}, {"from": "BOT", "text": REPLY}]},
    ),
    "pairs": ({"q": TYPED, "chat_history": [["Hi", "Hello"]]}, {"q": "two", "chat_history": [["one", REPLY]]}),
    "empty": ({"q": TYPED, "history": []}, {"q": "two", "history": [usual("user", "one"), usual("assistant", REPLY)]}),
}


@pytest.mark.parametrize("shape", HISTORIES)
def test_the_history_keeps_its_captured_shape(shape, adapter, talk):
    captured, expected = HISTORIES[shape]
    assert talk(adapter(sent("/chat", captured)), "one", "two")[1].json == expected


@pytest.mark.parametrize("opening", [{}, {"thread": None}])
def test_an_id_from_the_previous_answer_is_carried(opening, adapter, talk, target):
    stream = answer('data: {"thread": "t-81f3a2"}\n\ndata: {"text": "Hello there, friend."}\n\n')
    first = sent("/chat", {"q": TYPED} | opening, response=stream)
    config = adapter(first, sent("/chat", {"q": "And then?", "thread": "t-81f3a2"}))
    target.on("/chat", as_json({"reply": REPLY, "thread": "t-new"}), as_json({"reply": REPLY}))
    one, two, three = talk(config, "one", "two", "three")
    assert one.json == {"q": "one"} | opening
    assert two.json["thread"] == "t-new"
    assert three.json["thread"] == "t-new"


def test_an_id_can_be_carried_though_the_capture_has_no_answer(adapter, talk, target):
    config = adapter(sent("/chat", {"q": TYPED, "thread_id": UUID}), roles={"chat.body.thread_id": Role.CARRIED})
    target.on("/chat", as_json({"reply": REPLY, "thread_id": "t-new"}))
    one, two = talk(config, "one", "two")
    assert one.json == {"q": "one"}
    assert two.json == {"q": "two", "thread_id": "t-new"}


def test_a_cookie_that_each_answer_renews_starts_from_the_secret(adapter, talk, target):
    renewed = answer({"reply": REPLY}, headers={"Set-Cookie": "sid=second-cookie; Path=/"})
    first = sent("/chat", {"q": TYPED}, {"Cookie": f"sid={KEY}"}, renewed)
    config = adapter(first, sent("/chat", {"q": "And then?"}, {"Cookie": "sid=second-cookie"}))
    target.on("/chat", Response(200, json.dumps({"reply": REPLY}), {"Set-Cookie": "sid=newer-cookie; Path=/"}))
    assert [got.headers["Cookie"] for got in talk(config, "one", "two")] == [f"sid={KEY}", "sid=newer-cookie"]


def signed_in_chat(target):
    target.on("/login", as_json({"data": {"token": "a-new-token", "expiresIn": 600}}))
    target.on("/threads", as_json({"id": "new/1"}))
    target.on("/threads/new%2F1/chat", as_json({"reply": REPLY}))
    bearer = {"Authorization": f"Bearer {KEY}"}
    return (
        sent(
            "/login",
            {"user": "tester", "password": "horse"},
            response=answer({"data": {"token": KEY, "expiresIn": 60}}),
        ),
        sent("/threads", {"title": "New"}, bearer, answer({"id": "thread_81f3a2"})),
        sent("/threads/thread_81f3a2/chat", {"q": TYPED}, bearer),
    )


def test_it_signs_in_and_opens_a_conversation(adapter, turn, target):
    made = turn(adapter(*signed_in_chat(target)))
    login, opening, chat = target.requests
    assert made.result["adapter_output"] == REPLY
    assert login.json == {"user": "tester", "password": "horse"}
    assert opening.bearer == "a-new-token"
    assert chat.bearer == "a-new-token"


def form_sign_in(target):
    def cookie(value):
        return {"Set-Cookie": f"sid={value}; Expires=Fri, 01 Jan 2100 00:00:00 GMT; Max-Age=3600", "Location": "/"}

    target.on("/login", Response(302, "", cookie("a-new-cookie")))
    target.on("/", as_page("Chat", body='<meta name="csrf-token" content="a-new-csrf-token">'))
    return (
        sent("/login", "username=tester&password=horse", FORM, answer(status=302, headers=cookie(KEY))),
        sent("/", "", {"Cookie": f"sid={KEY}"}, answer('<meta name="csrf-token" content="old-csrf-token">')),
        sent("/chat", {"q": TYPED}, {"Cookie": f"sid={KEY}", "X-CSRF-Token": "old-csrf-token"}),
    )


def test_a_form_gives_the_cookie_and_a_page_the_csrf_token(adapter, talk, target):
    (got,) = talk(adapter(*form_sign_in(target)), "one")
    assert got.headers["Cookie"] == "sid=a-new-cookie"
    assert got.headers["X-CSRF-Token"] == "a-new-csrf-token"


def test_a_token_in_a_page_is_found_by_its_whole_name(adapter, talk, target):
    page = sent("/", response=answer(f'<meta name="widget-token" content="{KEY}">'))
    config = adapter(page, sent("/chat", {"q": TYPED}, {"X-Widget-Token": KEY}))
    tags = [f'<meta name="{name}-token" content="{name}-value">' for name in ("csrf", "old-widget", "widget")]
    target.on("/", as_page("Chat", body="".join(tags)))
    (got,) = talk(config, "one")
    assert got.headers["X-Widget-Token"] == "widget-value"


def test_the_docstring_names_the_vars_and_secrets_plainly(adapter, target):
    docstring = ast.get_docstring(ast.parse(adapter(*form_sign_in(target)).script.source))
    assert docstring.splitlines()[2:] == ["Vars: sign_in_url, csrf_token_url, chat_url", "Secrets: username, password"]


def test_each_step_has_a_purpose_of_its_own(target):
    steps = review.blueprint(capture(*form_sign_in(target)), TYPED).steps
    assert steps[0].purpose.startswith("Signs in and gets sid_cookie.")
    assert steps[1].purpose.startswith("Gets csrf_token.")


def test_one_helper_follows_paths_for_the_token_and_the_reply(adapter, turn, target):
    requests = signed_in_chat(target)
    reply = choices.picked(answer({"reply": REPLY}), TYPED, "")
    source = script(review.blueprint(capture(*requests), TYPED), reply)
    assert source.count("for step in path") == 1
    made = turn(replace(adapter(*requests), script=Script("uploaded", source)))
    assert made.result["adapter_output"] == REPLY


@pytest.mark.parametrize("requests", [signed_in_chat, form_sign_in])
@pytest.mark.parametrize("private_ca", [False, True])
def test_the_drill_finds_every_fault_signalled(requests, private_ca, adapter, target, launcher):
    config = adapter(*requests(target), private_ca=private_ca)
    report = drill_report(replace(config, vars=config.vars | {"ca_bundle": tls.CA}), launcher)
    assert report.passed
    assert [fault.fault for fault in report.faults if fault.result != "signalled"] == []


@pytest.mark.parametrize(
    ("issue", "ttl"),
    [
        (lambda: {"token": KEY, "expires_in": 600}, 570),
        (lambda: {"token": jwt(exp=time.time() + 7200)}, 7170),
        (lambda: {"token": KEY, "expires_at": int(time.time() + 7200) * 1000}, 7170),
        (lambda: {"token": KEY}, 300),
    ],
)
def test_the_ttl_follows_the_answer(issue, ttl, adapter, turn, target):
    issued = issue()
    login = sent("/login", {"password": "horse"}, response=answer(issued))
    config = adapter(login, sent("/chat", {"q": TYPED}, {"X-Token": issued["token"]}))
    target.on("/login", lambda _: as_json(issue()))
    source = config.script.source.replace("reader.output(context, response, REPLY))", 'str(context.auth["ttl"]))', 1)
    source += "\nplain = authenticate\ndef authenticate(context):\n    result = plain(context)\n"
    source += "    return AuthResult(ttl=result.ttl, data=result.data | {'ttl': result.ttl})\n"
    output = turn(replace(config, script=Script("uploaded", source))).result["adapter_output"]
    assert int(output) == pytest.approx(ttl, abs=20)


def test_every_step_sends_the_client_certificate(adapter, turn, target, tmp_path):
    with gateways.mutual_tls(tmp_path, target.url) as url:
        config = adapter(*form_sign_in(target), url=url, client_certificate=True, private_ca=True)
        secrets = config.secrets | gateways.client_certificate(tmp_path)
        made = turn(replace(config, vars=config.vars | {"ca_bundle": tls.CA}, secrets=secrets))
    assert made.result["adapter_output"] == REPLY
