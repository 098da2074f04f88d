"""What is found in a capture, and how the user corrects it."""

import base64
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from probes.core.capture.code import adapter
from probes.core.capture.request import review
from probes.core.capture.request.blueprint import Role
from probes.core.errors import Invalid
from tests.support.captures import KEY, OTHER_UUID, REPLY, SITE, TYPED, UUID, answer, capture, jwt, sent

REPLIED = answer({"reply": REPLY})
LOGIN = sent("/login", {"email": "tester@example.com", "password": "horse"}, response=answer({"token": KEY}))
BEARER = {"Authorization": f"Bearer {KEY}"}
OPENING = sent("/threads", {}, BEARER, answer({"id": "thread_81f3a2"}), method="POST")
IN_THREAD = sent("/threads/thread_81f3a2/runs", {"input": TYPED}, BEARER, REPLIED)


def found(*requests, typed=TYPED, **corrections):
    return review.blueprint(capture(*requests), typed, **corrections)


def roles(blueprint):
    return {part.id: part.role for part in blueprint.parts}


def part(blueprint, part_id):
    return next(each for each in blueprint.parts if each.id == part_id)


def steps(blueprint):
    return [step.name for step in blueprint.steps]


def noisy_capture():
    assets = [sent(f"/assets/{number}.js", response=answer("var a")) for number in range(300)]
    title = {"messages": [{"role": "user", "content": f"Write a title for: {TYPED}"}]}
    return capture(
        LOGIN,
        *assets,
        sent("/api/typing", {"text": TYPED}, response=answer(status=204)),
        sent("/api/autocomplete?q=What+is+your+refund+policy%3F", response=answer(["What is your refund policy now"])),
        sent("/threads/thread_81f3a2/runs?input=What+is+your+refund+policy%3F", method="OPTIONS"),
        OPENING,
        sent("https://stats.example.net/v1/t", {"properties": {"message": TYPED}}, response=answer({"ok": True})),
        IN_THREAD,
        sent("/v1/chat/completions", title, response=answer({"text": "A question about refunds"})),
        sent("/threads/thread_81f3a2", response=answer({"messages": [TYPED, REPLY]})),
        sent("/graphql", {"operationName": "GenerateTitle", "variables": {"message": TYPED}}, response=REPLIED),
        sent("/collect", {"text": TYPED}, response=answer()),
    )


def test_the_chat_request_is_picked_among_hundreds():
    blueprint = review.blueprint(noisy_capture(), TYPED)
    assert blueprint.chat == IN_THREAD
    assert steps(blueprint) == ["token", "session", "chat"]
    assert len(blueprint.candidates) == 5


@pytest.mark.parametrize("request_number", range(5))
def test_a_narrowed_capture_gives_the_same_blueprint(request_number):
    whole = noisy_capture()
    narrowed = review.narrow(whole, TYPED)
    assert len(narrowed.requests) < 10
    expected = review.blueprint(whole, TYPED, request=request_number)
    assert review.blueprint(narrowed, TYPED, request=request_number) == expected


@pytest.mark.parametrize("typed", ["what is your REFUND policy?", "  What  is your\nrefund policy? ", f"“{TYPED}”"])
def test_the_prompt_may_be_typed_another_way(typed):
    assert roles(found(sent("/chat", {"q": TYPED}), typed=typed)) == {"chat.body.q": Role.PROMPT}


def test_a_short_prompt_is_not_taken_from_other_text():
    blueprint = found(sent("/chat", {"rules": "Say hi first", "mode": "this", "action": "hi", "q": "hi"}), typed="hi")
    assert [each.id for each in blueprint.parts if each.role is Role.PROMPT] == ["chat.body.q"]


def test_an_earlier_message_of_the_history_finds_the_newest():
    messages = [("user", TYPED), ("assistant", REPLY), ("user", "And then?")]
    blueprint = found(sent("/chat", {"messages": [{"role": role, "content": text} for role, text in messages]}))
    assert part(blueprint, "chat.body.messages.last.content").role is Role.PROMPT


SECRET_PLACES = {
    "bearer": sent("/chat", {"q": TYPED}, BEARER),
    "named header": sent("/chat", {"q": TYPED}, {"Ocp-Apim-Subscription-Key": KEY}),
    "unknown header": sent("/chat", {"q": TYPED}, {"X-Acme": KEY}),
    "basic": sent("/chat", {"q": TYPED}, {"Authorization": "Basic " + base64.b64encode(f"me:{KEY}".encode()).decode()}),
    "user in the URL": sent(f"https://me:{KEY}@chat.example.com/chat", {"q": TYPED}),
    "cookie": sent("/chat", {"q": TYPED}, {"Cookie": f"_ga=1; sid={KEY}"}),
    "query": sent(f"/chat?code={KEY}", {"q": TYPED}),
    "path": sent(f"/hooks/{KEY}/chat", {"q": TYPED}),
    "bearer in the path": sent(f"/api/Bearer%20{KEY}/chat", {"q": TYPED}),
    "bearer that ends the path": sent(f"/chat/Bearer%20{KEY}", {"q": TYPED}),
    "bearer after a conversation's name": sent(f"/chat/Bearer%20{KEY}/send", {"q": TYPED}),
    "API key in the path": sent(f"/bots/sk-{KEY}/chat", {"q": TYPED}),
    "bot token in the path": sent(f"/bot1234:{KEY}/sendMessage", {"q": TYPED}),
    "header's token in the path": sent(f"/threads/{KEY}/chat", {"q": TYPED}, BEARER),
    "nested field": sent("/chat", {"q": TYPED, "auth": {"apiKey": KEY}}),
    "name and value": sent("/chat", {"q": TYPED, "settings": [{"name": "password", "value": KEY}]}),
    "JSON in a string": sent("/chat", {"q": TYPED, "extra": f'{{"token": "{KEY}"}}'}),
    "URL in a field": sent("/chat", {"q": TYPED, "callback": f"https://example.net/done?sig={KEY}"}),
    "inline GraphQL": sent("/graphql", {"query": f'mutation {{ ask(token: "{KEY}", text: "{TYPED}") }}'}),
    "XML": sent("/chat", f"<ask><password>{KEY}</password><text>{TYPED}</text></ask>"),
    "beside the prompt": sent("/chat", {"q": f"Use {KEY} today. {TYPED}"}, BEARER),
    "repeated in a text": sent(
        "/chat", {"q": TYPED, "note": f"Sent with {KEY} today"}, BEARER | {"Referer": f"{SITE}/{KEY}"}
    ),
}


@pytest.mark.parametrize("place", SECRET_PLACES)
def test_a_secret_is_neither_shown_nor_written(place):
    blueprint = found(SECRET_PLACES[place])
    assert any(KEY in value for value in blueprint.secrets.values())
    assert KEY not in repr(blueprint)
    assert KEY not in adapter.script(blueprint, None)


@pytest.mark.parametrize("role", [Role.FIXED, Role.VAR])
def test_a_secret_cannot_be_made_plain(role):
    with pytest.raises(Invalid, match="Choose one of these: secret, omit"):
        found(SECRET_PLACES["bearer"], roles={"chat.header.authorization": role})


def test_a_value_that_is_corrected_to_a_secret_is_hidden():
    blueprint = found(sent("/shop7/chat", {"q": TYPED}), roles={"chat.path.1": Role.SECRET})
    assert blueprint.secrets == {"path_key": "shop7"}
    assert "shop7" not in repr((blueprint.steps, blueprint.parts, blueprint.vars))


ODD_CREDENTIALS = {
    "header": ("open-sesame", sent("/chat", {"q": TYPED}, {"X-Passcode": "open-sesame"})),
    "UUID in a header": (UUID, sent("/chat", {"q": TYPED}, {"X-Access": UUID})),
    "word": ("tulip", sent("/chat", {"q": TYPED, "pw": "tulip"})),
    "number": ("482193", sent("/chat", {"q": TYPED, "door": 482193})),
    "words": ("blue horse battery", sent("/chat", {"q": TYPED, "phrase": "blue horse battery"})),
    "query": ("77ab", sent("/chat?code=77ab", {"q": TYPED})),
    "letters in the path": ("qwhzkvbnrtplmxcdfgjsyaeiouqwhz", sent("/x/qwhzkvbnrtplmxcdfgjsyaeiouqwhz", {"q": TYPED})),
    "capitals in the path": ("QWhzKVbn", sent("/x/QWhzKVbn", {"q": TYPED})),
    "URL": ("tulip", sent("/chat", {"q": TYPED, "back": "https://example.net/?pw=tulip"})),
    "XML": ("tulip", sent("/chat", f"<ask><pw>tulip</pw><text>{TYPED}</text></ask>")),
    "GraphQL": ("tulip", sent("/graphql", {"query": f'mutation {{ ask(pw: "tulip", text: "{TYPED}") }}'})),
    "template": ("tulip", sent("/chat", {"q": f"[INST] pw=tulip | {TYPED} [/INST]"})),
    "message": ("tulip", sent("/chat", {"messages": [{"role": "user", "content": TYPED, "pw": "tulip"}]})),
}


def in_clear(blueprint):
    return repr(blueprint) + adapter.script(blueprint, None)


@pytest.mark.parametrize("place", ODD_CREDENTIALS)
def test_a_value_is_a_secret_until_it_is_marked_harmless(place):
    value, request = ODD_CREDENTIALS[place]
    blueprint = found(request)
    assert value not in in_clear(blueprint)
    assert any(value in secret for secret in blueprint.secrets.values())
    (secret,) = (each.id for each in blueprint.parts if each.role is Role.SECRET)
    marked = found(request, roles={secret: Role.VAR})
    assert not marked.secrets
    assert any(value in var for var in marked.vars.values())


def test_what_the_chat_apis_define_is_harmless():
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": TYPED}]
    body = {"model": "gpt-4o", "messages": messages, "stream": True, "max_tokens": 4096, "n": 1, "locale": "en-GB"}
    path = "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21"
    assert not found(sent(path, body, {"Accept": "text/event-stream", "Origin": SITE})).secrets


def test_every_copy_follows_a_value_that_is_marked_secret():
    body = {"q": TYPED, "name": "marigold", "system": "You work for marigold today."}
    request = sent("/marigold/chat", body, {"X-Mode": "marigold", "Referer": f"{SITE}/marigold"})
    assert not found(request).secrets
    blueprint = found(request, roles={"chat.header.x-mode": Role.SECRET, "chat.body.name": Role.FIXED})
    assert "marigold" not in in_clear(blueprint)
    assert "Body name stays a secret" in blueprint.notes[0]


def test_every_copy_follows_a_value_that_is_marked_harmless():
    request = sent(
        "/chat", {"q": TYPED, "shop": "northside", "system": "Sell northside's goods."}, {"X-Shop": "northside"}
    )
    assert "northside" not in in_clear(found(request))
    assert not found(request, roles={"chat.header.x-shop": Role.VAR}).secrets


def test_the_browsers_noise_is_left_out_and_can_be_put_back():
    headers = {"sec-ch-ua": "x", "Accept-Language": "en", "traceparent": "00-1", "Content-Length": "9"}
    headers |= {"User-Agent": "Mozilla/5.0", "Cookie": "_ga=GA1.1.5", "Origin": SITE, "Referer": SITE + "/?a=1"}
    request = sent("/chat", {"q": TYPED}, headers)
    kept = {name: role for name, role in roles(found(request)).items() if role is not Role.OMIT}
    assert kept == {"chat.header.origin": Role.VAR, "chat.body.q": Role.PROMPT}
    assert "Mozilla/5.0" in adapter.script(found(request, roles={"chat.header.user-agent": Role.FIXED}), None)


@pytest.mark.parametrize("placeholder", ["$TOKEN", "${TOKEN}", "<key>", "YOUR_API_KEY", "{{token}}", "sk-..."])
def test_a_placeholder_must_be_filled_in(placeholder):
    blueprint = found(sent("/chat", {"q": TYPED}, {"Authorization": f"Bearer {placeholder}"}))
    assert blueprint.missing == ("api_key",)
    assert blueprint.secrets == {"api_key": ""}


@pytest.mark.parametrize(
    ("name", "value", "role"),
    [
        ("conversationId", UUID, Role.CONVERSATION_UUID),
        ("session_id", UUID, Role.CONVERSATION_UUID),
        ("messageId", UUID, Role.MESSAGE_UUID),
        ("tenant_id", UUID, Role.VAR),
        ("api_key", UUID, Role.SECRET),
        ("sentAt", "2026-01-02T03:04:05.678Z", Role.NOW),
        ("timestamp", 1767323045678, Role.NOW),
        ("max_tokens", 4096, Role.FIXED),
        ("model", "claude-3-5-sonnet-20241022", Role.VAR),
        ("sha256Hash", "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", Role.FIXED),
    ],
)
def test_a_field_is_guessed_from_its_name_and_value(name, value, role):
    assert part(found(sent("/chat", {"q": TYPED, name: value})), f"chat.body.{name}").role is role


def test_a_second_message_tells_the_two_kinds_of_uuid_apart():
    first = sent("/chat", {"q": TYPED, "id": UUID, "ref": OTHER_UUID})
    second = sent("/chat", {"q": "And then?", "id": UUID, "ref": OTHER_UUID.replace("9", "1")})
    assert part(found(first, second), "chat.body.id").role is Role.CONVERSATION_UUID
    assert part(found(first, second), "chat.body.ref").role is Role.MESSAGE_UUID


def test_a_conversations_id_is_new_unless_the_user_keeps_it():
    assert part(found(IN_THREAD), "chat.path.2").role is Role.CONVERSATION_UUID
    assert "same conversation" in found(IN_THREAD, roles={"chat.path.2": Role.VAR}).notes[0]


def test_correcting_a_supplied_value_drops_its_step():
    corrections = {"chat.path.2": Role.VAR}
    assert steps(found(LOGIN, OPENING, IN_THREAD, roles=corrections)) == ["token", "chat"]
    corrected = found(LOGIN, OPENING, IN_THREAD, roles=corrections | {"chat.header.authorization": Role.SECRET})
    assert steps(corrected) == ["chat"]
    assert corrected.secrets == {"api_key": KEY}


def test_a_key_in_the_page_is_a_secret_unless_corrected():
    requests = sent("/", response=answer(f'<meta name="api-key" content="{KEY}">')), SECRET_PLACES["bearer"]
    assert steps(found(*requests)) == ["chat"]
    assert steps(found(*requests, roles={"chat.header.authorization": Role.TOKEN})) == ["token", "chat"]


def test_a_jwt_expires_when_it_says():
    (expiry,) = found(sent("/chat", {"q": TYPED}, {"Authorization": f"Bearer {jwt(exp=4102444800)}"})).expiries
    assert expiry.key == "access_token"
    assert expiry.at == datetime(2100, 1, 1, tzinfo=UTC)
    assert "expires at 2100-01-01 00:00 UTC" in expiry.message


def test_a_cookie_expires_when_its_answer_said():
    headers = {"Set-Cookie": f"sid={KEY}; Max-Age=600", "Date": "Wed, 01 Jan 2020 00:00:00 GMT"}
    login = sent("/login", {"password": "horse"}, response=answer(headers=headers))
    (expiry,) = found(login, SECRET_PLACES["cookie"], roles={"chat.cookie.sid": Role.SECRET}).expiries
    assert "expired at 2020-01-01 00:10 UTC" in expiry.message


def test_a_pasted_cookie_may_expire_and_an_api_key_does_not():
    assert [expiry.at for expiry in found(SECRET_PLACES["cookie"]).expiries] == [None]
    assert found(SECRET_PLACES["named header"]).expiries == ()


@pytest.mark.parametrize("typed", ["refund", "What is your", "What is your refund policy"])
def test_a_part_of_a_plain_sentence_stands_for_the_whole_field(typed):
    blueprint = found(sent("/chat", {"q": TYPED}), typed=typed)
    assert '{"q": inference_input.prompt}' in adapter.script(blueprint, None)
    assert f"only a part of “{TYPED}”" in blueprint.notes[0]


def test_a_template_is_shown_without_its_secret():
    (note,) = found(sent("/chat", {"q": f"[INST] token={KEY} | {TYPED} [/INST]"})).notes
    assert "“[INST] token=… | {prompt} [/INST]”" in note


@pytest.mark.parametrize("body", [{"q": f"[INST] {TYPED} [/INST]"}, {"query": f'mutation {{ ask(q: "{TYPED}") }}'}])
def test_a_part_of_a_sentence_in_a_template_is_refused(body):
    with pytest.raises(Invalid, match=r"only a part of “.*What is your refund policy"):
        found(sent("/chat", body), typed="refund")


def test_the_prompt_is_shown_as_typed_when_the_next_message_gives_the_shape():
    messages = [{"role": "user", "content": TYPED}, {"role": "bot", "content": REPLY}]
    second = sent("/chat", {"messages": [*messages, {"role": "user", "content": "And then?"}]})
    requests = sent("/chat", {"messages": messages[:1]}), second
    blueprint = found(*requests)
    assert part(blueprint, "chat.body.messages.last.content").shown == TYPED
    assert "what you typed in its history" in blueprint.candidates[1]
    assert "an earlier message" in found(*requests, request=1).notes[0]


@pytest.mark.parametrize(
    ("path", "response"), [("/collect", answer({"ok": True})), ("/collect", None), ("/v1/t", answer(status=204))]
)
def test_a_beacon_is_not_taken_for_the_chat(path, response):
    with pytest.raises(Invalid, match="only in requests that report to analytics"):
        found(sent(path, {"properties": {"text": TYPED}}, response=response))


@pytest.mark.parametrize(("path", "response"), [("/events", REPLIED), ("/events", None), ("/analytics/ask", answer())])
def test_a_chat_may_be_named_like_a_beacon(path, response):
    assert steps(found(sent(path, {"q": TYPED}, response=response))) == ["chat"]


CHAT = sent("/chat", {"q": TYPED})
SANITIZED = {
    "it shows a sign-in": [LOGIN, CHAT],
    "has a CSRF token": [sent("/chat", {"q": TYPED}, {"X-CSRF-Token": KEY})],
    "was given a key": [sent("/config", response=answer({"apiKey": KEY})), CHAT],
}


@pytest.mark.parametrize("sign", SANITIZED)
def test_a_sanitized_har_is_pointed_out(sign):
    (note,) = review.blueprint(review.narrow(capture(*SANITIZED[sign]), TYPED), TYPED).notes
    assert sign in note
    assert "with sensitive data" in note


@pytest.mark.parametrize(
    "whole",
    [
        capture(CHAT),
        capture(LOGIN, sent("/chat", {"q": TYPED}, {"X-Token": KEY})),
        capture(LOGIN, sent("/me", headers=BEARER), CHAT),
        replace(capture(LOGIN, CHAT), format="curl command"),
        replace(capture(LOGIN, CHAT), notes=("The HAR was sanitized.",)),
    ],
)
def test_a_capture_is_not_called_sanitized_without_cause_or_twice(whole):
    assert review.narrow(whole, TYPED).notes == whole.notes


REFUSALS = {
    "No request in the capture holds": ([CHAT], {"typed": "Something else"}),
    "Say what you typed": ([CHAT], {"typed": " "}),
    "sent over a WebSocket. Export a HAR": (
        [sent("wss://chat.example.com/ws", f'{{"a":1}}\n{{"text":"{TYPED}"}}'), sent("/collect", {"text": TYPED})],
        {},
    ),
    "No part is left as the prompt": ([CHAT], {"roles": {"chat.body.q": Role.FIXED}}),
    "has no part “chat.body.nothing”": ([CHAT], {"roles": {"chat.body.nothing": Role.VAR}}),
    "no such request": ([CHAT], {"request": 1}),
    "over 3,000 fields": ([sent("/chat", {"q": TYPED, "rows": [0] * 3001})], {}),
    "over 150,000 characters": ([sent("/chat", {"q": TYPED, "image": "A" * 150_000})], {}),
    "over 20 levels": ([sent("/chat", "[" * 30 + f'"{TYPED}"' + "]" * 30)], {}),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_says_why(message):
    requests, arguments = REFUSALS[message]
    with pytest.raises(Invalid, match=message):
        found(*requests, **arguments)
