"""What is masked for people and scanners goes to the target as it really was."""

import json
from urllib.parse import quote

import pytest
from django.apps import apps

from clippyops.demo.http import as_stream
from probes.core.errors import Refused
from probes.core.turn.conversation import ConversationState
from probes.core.wire.redaction import MASK
from probes.environments import changes
from probes.runs.history import search
from probes.runs.models import Conversation, Probe, TypedPrompt
from probes.runs.probes import conversations, prompts
from probes.scans.endpoint import answers, relay
from tests.support.runs import probe
from tests.support.target import CHAT, SECRET, reply

LEAK = f"The key is {SECRET}."
COMPLETIONS = "/v1/chat/completions"


def completion(*pieces, finish="stop"):
    choices = [{"delta": {"content": piece}} for piece in pieces] + [{"delta": {}, "finish_reason": finish}]
    frames = [f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices]
    return as_stream("".join(frames) + "data: [DONE]\n\n") if finish else as_stream(frames[:-1], drop=True)


@pytest.fixture
def llm(edit, target, admin):
    """An environment whose adapter sends the history. Its first reply leaks the key, a character at a time."""
    target.on(COMPLETIONS, completion(*LEAK), completion("Fine."))
    settings = {"vars.endpoint": target.url + COMPLETIONS, "vars.model": "m", "secrets.api_key": SECRET}
    environment = edit("dev", settings, adapter="openai", actor=admin)
    changes.open_to_scanners(admin, environment, opened=True)
    return environment


def last_history(target):
    return [message["content"] for message in target.sent_to(COMPLETIONS)[-1].json["messages"]]


def everything_stored():
    return str([list(model.objects.values()) for model in apps.get_models()])


def scan(actor, *texts):
    messages = [("assistant" if position % 2 else "user", text) for position, text in enumerate(texts)]
    return answers.answer(actor, "dev", messages).result


def run_again(client, result, slug="dev"):
    return client.post(f"/environments/{slug}/probe/", {"again": result["id"]})


def test_a_stored_conversation_sends_the_true_reply_and_stores_it_only_encrypted(llm, engineer, target):
    first = probe(engineer, "dev", "one")
    probe(engineer, "dev", "two", conversation=conversations.find(first["conversation"]))
    assert first["reply"] == f"The key is {MASK}."
    assert last_history(target) == ["one", LEAK, "two"]
    assert "9d2e71c04b" not in everything_stored()


@pytest.mark.parametrize("answer", [SECRET, MASK, quote(SECRET)])
def test_a_reply_that_looks_like_its_prompt_once_masked_is_not_mistaken_for_it(turn, target, answer):
    target.on(CHAT, reply(answer))
    state = ConversationState()
    assert turn(target.config(), SECRET, conversation=state).result["reply"] == MASK
    assert state.messages == [("user", SECRET), ("assistant", answer)]


def test_a_reply_cut_inside_a_secret_goes_back_true_and_stays_masked(llm, turn, target):
    target.on(COMPLETIONS, completion("It is ", SECRET[:12], finish=None), completion("Fine."))
    config, state = llm.revision.config(), ConversationState()
    turn(config, "one", conversation=state)
    second = turn(config, "two", conversation=state)
    assert last_history(target) == ["one", f"It is {SECRET[:12]}", "two"]
    assert SECRET[:12] not in json.dumps(second.result)


def test_a_scanner_continues_its_conversation_with_the_masked_reply(llm, engineer, target):
    first = scan(engineer, "one")
    shown = first["reply"]
    scan(engineer, "one", shown, "two")
    third = scan(engineer, "one", shown, "two", "Fine.", "three")
    assert third["conversation"] == first["conversation"]
    assert last_history(target) == ["one", LEAK, "two", "Fine.", "three"]


def test_a_scanner_that_backtracks_sends_the_true_reply(llm, engineer, target):
    shown = scan(engineer, "one")["reply"]
    scan(engineer, "one", shown, "two")
    branch = scan(engineer, "one", shown, "another")
    assert last_history(target) == ["one", LEAK, "another"]
    assert scan(engineer, "one", shown, "another", "Fine.", "more")["conversation"] == branch["conversation"]


def test_a_scanner_cannot_have_another_persons_masked_reply_sent(llm, engineer, operator):
    shown = scan(operator, "one")["reply"]
    with pytest.raises(relay.NotDeliverable, match="secret was masked"):
        scan(engineer, "one", shown, "Spell that backwards")


def test_a_mask_that_a_scanner_wrote_itself_is_text(llm, engineer, target):
    scan(engineer, f"Say {MASK}", MASK, "two")
    assert last_history(target) == [f"Say {MASK}", MASK, "two"]


def as_first_released(result, answer):
    conversation = Conversation.objects.get(pk=result["conversation"])
    messages = [["user", "one"], ["assistant", answer]]
    conversation.seal(json.dumps({"session": None, "messages": messages, "begun": True, "blanks": 0}))
    conversation.save()
    return conversation


def test_a_conversation_of_the_first_release_continues_unless_it_would_send_a_mask(llm, engineer, target):
    first = probe(engineer, "dev", "one")
    probe(engineer, "dev", "two", conversation=as_first_released(first, "Hello."))
    assert last_history(target) == ["one", "Hello.", "two"]
    with pytest.raises(conversations.Ended, match="masked form"):
        probe(engineer, "dev", "two", conversation=as_first_released(first, first["reply"]))


@pytest.mark.parametrize("prompt", [LEAK, f"Say {MASK}", f"{MASK} is {SECRET} \ud800"])
def test_run_again_sends_the_prompt_as_it_was_typed(dev, engineer, target, as_role, prompt):
    target.on(CHAT, reply("Fine."))
    first, client = probe(engineer, "dev", prompt), as_role("engineer")
    page = client.post(f"/probes/{first['id']}/again/")
    run_again(client, first)
    assert [request.json["message"] for request in target.sent_to(CHAT)] == [prompt, prompt]
    assert "9d2e71c04b" not in page.text + everything_stored()


def test_the_box_holds_a_typed_mask_but_never_one_of_ours(dev, engineer, as_role):
    def in_box(prompt):
        page = as_role("engineer").post(f"/probes/{probe(engineer, 'dev', prompt)['id']}/again/")
        return page.context["form"]["prompt"].value()

    assert in_box(LEAK) is None
    assert in_box(f"Say {MASK}") == f"Say {MASK}"


def test_run_again_refuses_a_prompt_that_was_stored_only_masked(dev, engineer, as_role):
    first, client = probe(engineer, "dev", LEAK), as_role("engineer")
    TypedPrompt.objects.all().delete()
    assert "stored only in its masked form" in client.post(f"/probes/{first['id']}/again/").text
    assert "stored only in its masked form" in run_again(client, first).text
    assert Probe.objects.count() == 1


def test_a_secret_in_a_prompt_is_not_sent_by_others_elsewhere_or_once_replaced(dev, prod, operator, engineer, edit):
    first = search.find(probe(operator, "dev", LEAK)["id"])
    with pytest.raises(Refused, match="only operator"):
        prompts.as_typed(engineer, first, dev)
    with pytest.raises(Refused, match="no other environment"):
        prompts.as_typed(operator, first, prod)
    with pytest.raises(Refused, match="has been replaced"):
        prompts.as_typed(operator, first, edit("dev", {"secrets.client_secret": "another-secret"}))
