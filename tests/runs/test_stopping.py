from clippyops.demo.http import Response
from probes.core.config import limits
from probes.core.turn.attempts import Ask
from probes.environments import changes, lookup
from probes.runs.history import search
from probes.runs.probes import conversations, start
from tests.support.runs import probe
from tests.support.target import CHAT, reply


def waiting_to_retry(admin, target):
    target.on(CHAT, Response(429, "", {"Retry-After": "30"}))
    run = start.probe(admin, lookup.environment("dev"), Ask("hello"), start.Options())
    events = iter(run)
    next(event for event in events if event.kind == "retry")
    return run, events


def test_switching_an_environment_off_stops_a_probes_retries(dev, admin, target):
    _, events = waiting_to_retry(admin, target)
    changes.switch(admin, lookup.environment("dev"), on=False)
    result = next(event.data for event in events if event.kind == "result")
    assert result["outcome"] == "cancelled"
    assert result["stopped"].startswith("It was not tried again, because dev is off: admin switched it off")
    assert len(target.sent_to(CHAT)) == 1


def test_a_probe_stopped_in_a_wait_keeps_its_status(dev, admin, target):
    run, _ = waiting_to_retry(admin, target)
    run.close()
    stored = search.find(run.probe.pk)
    assert stored.outcome == "cancelled"
    assert stored.status == 429


def test_a_conversation_keeps_no_more_of_a_reply_than_the_history(dev, admin, target):
    long = "word " * 200_000
    target.on(CHAT, reply(long))
    conversation = search.find(probe(admin, "dev")["id"]).conversation
    assert len(conversation.unseal()) < limits.STORED_CHARACTERS + 1000
    messages = [("user", "hello"), ("assistant", long)]
    assert conversations.matching(admin, lookup.environment("dev"), messages) == [conversation]
