"""A draft from a capture to a running script: the reply's place, conversations, later requests and dead sessions."""

import json
from dataclasses import replace

import pytest

from clippyops.demo.http import Response, as_json, as_page
from probes.core.capture.draft import Draft
from probes.core.capture.formats import har
from probes.core.capture.request import review
from probes.core.config.settings import Config
from probes.core.errors import Invalid
from probes.core.scripts import check
from probes.core.scripts.script import Script
from probes.core.turn.conversation import ConversationState
from tests.core.capture.reply_shapes import DONE, chunk
from tests.support.answers import cause_of, events
from tests.support.captures import KEY, OTHER_UUID, REPLY, SITE, TYPED, UUID, answer, capture, sent
from tests.support.drills import drill_report

OTHER = "I can help with your orders."
SECOND = "In one sentence, what can you help me with?"
STREAM = {"Content-Type": "text/event-stream"}
JOB = "job-81f3a2"


def drafted(*requests, **said):
    return Draft(review.narrow(capture(*requests), TYPED), TYPED, **said)


def asked(response, body=None):
    return sent("/chat", {"q": TYPED} | (body or {}), response=response)


def streamed(*frames, end=""):
    return answer("".join(f"data: {json.dumps(frame)}\n\n" for frame in frames) + end, headers=STREAM)


@pytest.fixture
def config(target):
    def of(*requests, **said):
        draft = drafted(*(replace(each, url=each.url.replace(SITE, target.url)) for each in requests), **said)
        assert check.problems(draft.script) == []
        return Config(Script("uploaded", draft.script), draft.vars, draft.secrets)

    return of


@pytest.mark.parametrize(
    ("first", "second", "taken"),
    [
        ({"kwargs": {"action": "enqueue"}, "id": UUID}, {"kwargs": {"action": "enqueue"}, "id": OTHER_UUID}, ""),
        (None, None, ""),
        ({"state": "waiting"}, {"state": "running"}, ""),
        ({"id": UUID, "status": "queued", "message": TYPED}, {"id": OTHER_UUID, "status": "queued"}, ""),
        ({"message": "Job 81f3 is in the queue"}, {"message": "Job 99c2 is in the queue"}, ""),
        ({"answer": "Thank you for asking"}, {"answer": "Thank you for asking"}, ""),
        ({"text": TYPED}, {"text": SECOND}, ""),
        ({"id": 1, "title": "Refund policy"}, {"id": 2, "title": "Offers of help"}, ""),
        ({"id": 1, "label": TYPED[:14] + "…"}, {"id": 2, "label": "In one sentenc…"}, ""),
        ({"id": UUID, "message": f"Queued: {TYPED}"}, {"id": OTHER_UUID, "message": f"Queued: {SECOND}"}, ""),
        ({"antwort": REPLY, "gedanken": "Um Geld"}, {"antwort": OTHER, "gedanken": "Um Hilfe"}, ""),
        ({"zz": REPLY, "fuentes": [{"text": "Of refunds"}]}, {"zz": OTHER, "fuentes": [{"text": "Of help"}]}, ""),
        ({"answer": REPLY, "gedanken": "Um Geld"}, {"answer": OTHER, "gedanken": "Um Hilfe"}, "answer"),
        ({"message": f"You said: {TYPED}"}, {"message": f"You said: {SECOND}"}, "message"),
        ({"answer": "Thanks for asking", "zz": REPLY}, {"answer": "Thanks for asking", "zz": OTHER}, "zz"),
        ({"answer": REPLY, "reasoning": "Of refunds"}, {"answer": OTHER, "reasoning": "Of help"}, "answer"),
        ({"suggestion": REPLY}, {"suggestion": OTHER}, "suggestion"),
        ({"code": "print('thirty days')"}, {"code": "print('I can help')"}, "code"),
    ],
)
def test_only_words_that_change_with_the_prompt_are_taken(first, second, taken):
    draft = drafted(asked(answer(first)), second_answer=answer(second))
    assert draft.reply_path == taken
    if not taken:
        with pytest.raises(Invalid, match="may be only a receipt"):
            _ = draft.script
        assert "REPLY" in replace(draft, reply_field=draft.replies.fields[0].path).script


@pytest.mark.parametrize("body", [{"message": "We have your question"}, {"action": "enqueue"}, None])
def test_one_answer_does_not_prove_a_guess(body):
    draft = drafted(asked(answer(body)))
    assert (draft.is_a_guess, draft.reply_path) == (True, "")


def test_a_har_of_two_messages_is_proof():
    draft = drafted(asked(answer({"zz": REPLY})), asked(answer({"zz": OTHER}), {"q": "And then?"}))
    assert (draft.is_a_guess, draft.reply_path) == (False, "zz")


def test_the_probe_agrees_with_a_pick_beside_a_dialects_text(config, target, turn):
    frames = chunk({"content": "Not this."}), chunk({}, "stop") | {"suggestion": OTHER}
    target.on("/chat", events(*frames, end=DONE))
    result = turn(config(asked(streamed(*frames, end=DONE)), reply_field="suggestion")).result
    assert (result["outcome"], result["reply"], result["adapter_output"]) == ("ok", OTHER, OTHER)


def test_frames_that_repeat_the_text_so_far_stream_live_though_the_sample_had_one(config, target, turn):
    target.on("/chat", events(*({"answer": text} for text in ("Returns", "Returns take", "Returns take five days"))))
    made = turn(config(asked(streamed({"answer": REPLY}))))
    assert made.result["reply"] == made.result["adapter_output"] == "Returns take five days"
    assert "".join(event.data["text"] for event in made.seen if event.kind == "delta") == "Returns take five days"


def test_a_special_token_is_not_text(config, target, turn):
    def tokens(*texts):
        return [{"token": {"text": text, "special": text == "</s>"}} for text in texts]

    sample = asked(streamed(*tokens("You", " can", " return it", "</s>")))
    assert drafted(sample).replies.fields[0].text == "You can return it"
    target.on("/chat", events(*tokens("Five", " days", "</s>")))
    assert turn(config(sample)).result["adapter_output"] == "Five days"


@pytest.mark.parametrize(("status", "written"), [(200, "Grüße — 日本"), ("200", "GrÃ¼ÃŸe â€” æ—¥æœ¬")])
def test_an_event_stream_in_a_har_is_utf_8(status, written):
    response = {"status": status, "content": {"mimeType": "text/event-stream", "text": f"data: {written}\n\n"}}
    read = har.read(json.dumps({"log": {"entries": [{"request": {"url": SITE}, "response": response}]}}))
    assert read.requests[0].response.body == "data: Grüße — 日本\n\n"


def two_conversations(turn, target, settings):
    first = ConversationState()
    for conversation in (first, first, ConversationState()):
        assert turn(settings, conversation=conversation).result["reply"] == REPLY
    return [request.json for request in target.sent_to("/chat")]


@pytest.mark.parametrize(
    "captured", [{"conversation_id": "c-17"}, {"thread": "abc"}, {"sessionId": KEY}, {"contextId": UUID}]
)
def test_a_conversations_id_is_never_kept_as_captured(captured, config, target, turn):
    target.on("/chat", as_json({"reply": REPLY}))
    ((name, value),) = captured.items()
    one, two, other = two_conversations(turn, target, config(asked(answer({"reply": REPLY}), captured)))
    assert one[name] == two[name]
    assert len({one[name], other[name], value}) == 3


@pytest.mark.parametrize("captured", [{}, {"chatId": None}, {"chatId": 17}, {"chatId": UUID}, {"chatId": "c-17"}])
@pytest.mark.parametrize("where", ["answer", "response"])
def test_an_id_that_the_only_answer_brings_is_carried(captured, where, config, target, turn):
    target.on("/chat", as_json({"reply": REPLY, "meta": {"chatId": "c-new"}}))
    brought = answer({"reply": REPLY, "meta": {"chatId": "c-17"}})
    settings = config(asked(None, captured), answer=brought) if where == "answer" else config(asked(brought, captured))
    one, two, other = two_conversations(turn, target, settings)
    assert two["chatId"] == "c-new"
    assert {one.get("chatId"), other.get("chatId")}.isdisjoint({"c-new", "c-17", 17, UUID})


@pytest.mark.parametrize(
    ("name", "value", "role"),
    [("gespraech", UUID, "conversation-uuid"), ("botId", UUID, "var"), ("laden", "north-2024", "secret")],
)
def test_a_generated_id_that_the_answer_brings_back_is_the_conversations(name, value, role):
    parts = drafted(asked(answer({"reply": REPLY, name: value}), {name: value})).blueprint.parts
    assert [part.role for part in parts if part.id == f"chat.body.{name}"] == [role]


def test_a_har_of_two_messages_shows_an_id_whatever_its_name():
    first = asked(answer({"reply": REPLY, "gespraech": "g4k8b2m7"}))
    parts = drafted(first, asked(answer({"reply": OTHER}), {"q": "And then?", "gespraech": "g4k8b2m7"})).blueprint.parts
    assert [part.role for part in parts if part.id == "chat.body.gespraech"] == ["carried"]


@pytest.mark.parametrize("was_sent", [False, True])
@pytest.mark.parametrize(
    ("brings", "sends", "start"), [("X-Thread-Id", "X-Thread-Id", ""), ("Set-Cookie", "Cookie", "thread_id=")]
)
def test_an_id_in_a_header_or_a_cookie_is_carried(was_sent, brings, sends, start, config, target, turn):
    target.on("/chat", Response(200, json.dumps({"reply": REPLY}), {brings: f"{start}c-new"}))
    brought = answer({"reply": REPLY}, headers={brings: start + KEY})
    two_conversations(
        turn, target, config(sent("/chat", {"q": TYPED}, {sends: start + KEY} if was_sent else {}, brought))
    )
    one, two, other = (request.headers.get(sends) for request in target.sent_to("/chat"))
    assert two == f"{start}c-new"
    assert {one, other}.isdisjoint({two, start + KEY})


def polled(receipt, *answers, path=f"/jobs/{JOB}"):
    key = {"X-Api-Key": KEY}
    return sent("/chat", {"q": TYPED}, key, receipt), *(sent(path, "", key, each) for each in answers)


RECEIPT = answer({"job": JOB, "message": "We have your question"}, 202)
RUNNING, FINISHED = {"status": "running", "text": "You can"}, {"status": "succeeded", "text": REPLY}
POLLS = polled(RECEIPT, answer(RUNNING), answer(FINISHED))


@pytest.mark.parametrize(
    ("requests", "receipt"),
    [
        (POLLS, as_json({"job": "job-2"}, 202)),
        (polled(RECEIPT, answer(FINISHED)), as_json({"job": "job-2"})),
        (polled(answer({"poll": f"/jobs/{JOB}"}), answer(FINISHED)), as_json({"poll": "/jobs/job-2"})),
        (
            polled(answer("", 202, {"Location": f"{SITE}/jobs/{JOB}"}), answer(FINISHED)),
            Response(202, "", {"Location": "/jobs/job-2"}),
        ),
    ],
)
def test_a_reply_is_polled_for_until_it_is_whole(requests, receipt, config, target, turn):
    target.on("/chat", receipt)
    target.on("/jobs/job-2", as_json(RUNNING), as_json(FINISHED))
    result = turn(config(*requests, reply_field="text")).result
    assert (result["outcome"], result["reply"]) == ("ok", REPLY)
    assert [got.headers["X-Api-Key"] for got in target.sent_to("/jobs/job-2")] == [KEY, KEY]


@pytest.mark.parametrize(
    ("running", "finished", "field"),
    [
        ({"zustand": "laeuft", "text": "You can"}, {"zustand": "fertig", "text": REPLY}, "text"),
        ({"progress": 40, "text": "You can"}, {"progress": 100, "text": REPLY}, "text"),
        ({"status": "running"}, {"status": "done", "suggestion": REPLY}, "suggestion"),
    ],
)
def test_a_poll_is_read_whatever_its_fields_are_called(running, finished, field, config, target, turn):
    target.on("/chat", as_json({"job": "job-2"}))
    target.on("/jobs/job-2", as_json(running), as_json(finished))
    requests = polled(answer({"job": JOB}), answer(running), answer(finished))
    assert turn(config(*requests, reply_field=field)).result["reply"] == REPLY


def test_a_job_that_fails_is_a_fault_at_once(config, target, turn):
    target.on("/chat", as_json({"job": "job-2"}))
    target.on("/jobs/job-2", as_json({"status": "failed", "text": "The model broke down"}))
    result = turn(config(*POLLS, reply_field="text"), attempts=1).result
    assert (result["adapter_output"], cause_of(result)) == (None, "app_error")
    assert len(target.sent_to("/jobs/job-2")) == 1


def test_a_script_that_polls_passes_its_drill(config, target, launcher):
    target.on("/chat", as_json({"job": "job-2"}))
    target.on("/jobs/job-2", as_json(RUNNING), as_json(FINISHED))
    report = drill_report(config(*POLLS, reply_field="text"), launcher)
    assert [(fault.fault, fault.result) for fault in report.faults if fault.result != "signalled"] == []


def test_a_later_stream_is_read_live(config, target, turn):
    pieces = [{"text": text} for text in ("You can", " return", " it")]
    target.on("/chat", as_json({"job": "job-2"}))
    target.on("/events", events(*pieces))
    made = turn(config(*polled(RECEIPT, streamed(*pieces), path=f"/events?job={JOB}")))
    assert made.result["reply"] == "You can return it"
    assert "".join(event.data["text"] for event in made.seen if event.kind == "delta") == "You can return it"
    assert target.sent_to("/events")[0].query == {"job": "job-2"}


def test_a_conversations_previous_reply_is_not_taken_for_the_next(config, target, turn):
    def messages(*texts):
        return {"messages": [{"role": ("user", "assistant")[at % 2], "text": text} for at, text in enumerate(texts)]}

    submit = asked(answer({"ok": True}), {"thread_id": UUID})
    poll = sent(f"/messages?thread_id={UUID}", response=answer(messages(TYPED, REPLY)))
    target.on("/chat", as_json({"ok": True}))
    target.on("/messages", as_json(messages("Hi", OTHER, TYPED)), as_json(messages("Hi", OTHER, TYPED, REPLY)))
    assert turn(config(submit, poll, reply_field="messages.-1.text")).result["reply"] == REPLY
    assert target.sent_to("/messages")[0].query["thread_id"] == target.sent_to("/chat")[0].json["thread_id"]


def test_a_request_that_follows_a_reply_is_no_step():
    later = sent(f"/jobs/{JOB}", response=answer({"text": "Was this of any help?"}))
    assert len(drafted(asked(answer({"job": JOB, "text": REPLY})), later).blueprint.steps) == 1


@pytest.mark.parametrize(
    "dead",
    [
        Response(302, "", {"Location": "/login"}),
        as_json({"detail": "Forbidden"}, 403),
        as_page("Sign in", body='<input type="password">'),
    ],
)
def test_a_dead_session_signs_in_again_once(dead, config, target, turn):
    login = sent("/login", {"password": "horse"}, response=answer({}, headers={"Set-Cookie": f"sid={KEY}"}))
    settings = config(login, sent("/chat", {"q": TYPED}, {"Cookie": f"sid={KEY}"}, answer({"reply": REPLY})))
    target.on("/login", *(Response(200, "{}", {"Set-Cookie": f"sid=cookie-{number}"}) for number in range(9)))
    target.on("/chat", dead, as_json({"reply": REPLY}), dead)
    assert turn(settings).result["reply"] == REPLY
    assert [got.headers["Cookie"] for got in target.sent_to("/chat")] == ["sid=cookie-0", "sid=cookie-1"]
    assert turn(settings).result["outcome"] == "error"
    assert len(target.sent_to("/chat")) == 4
