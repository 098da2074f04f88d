from contextlib import closing

import pytest

from probes.core.errors import Conflict, Refused
from probes.core.turn.attempts import Ask
from probes.runs.probes import conversations, start
from tests.support.runs import probe


def again(actor, earlier, prompt="more"):
    return probe(actor, "dev", prompt, conversation=conversations.find(earlier["conversation"]))


def test_continuing_keeps_the_session_and_the_default_does_not(dev, engineer, target, as_role):
    first = probe(engineer, "dev", "the first prompt")
    assert "turn 2" in again(engineer, first)["reply"]
    assert "turn" not in probe(engineer, "dev", "more")["reply"]
    stored = conversations.find(first["conversation"])
    session = next(iter(target.clippy.conversations))
    assert (session in stored.unseal(), session in stored.ciphertext) == (True, False)
    assert len(as_role("viewer").get(f"/conversations/{stored.pk}/").context["turns"]) == 2


def test_a_new_revision_ends_it(dev, engineer, edit):
    first = probe(engineer, "dev")
    edit("dev", {"vars.audience": "x"})
    with pytest.raises(conversations.Ended, match="from revision 2 to 3"):
        again(engineer, first)


def test_three_blank_prompts_end_it(dev, engineer):
    first = probe(engineer, "dev")
    assert [again(engineer, first, " ")["outcome"] for _ in range(3)] == ["invalid_injection"] * 3
    with pytest.raises(conversations.Ended, match="three blank"):
        again(engineer, first)


def test_it_has_one_owner_and_one_turn_at_a_time(dev, engineer, operator):
    first = probe(engineer, "dev")
    with pytest.raises(Refused, match="who began"):
        again(operator, first)
    options = start.Options(conversation=conversations.find(first["conversation"]))
    with closing(start.probe(engineer, dev, Ask("two"), options)), pytest.raises(Conflict):
        again(engineer, first)
