import pytest

from clippyops.demo.faults import frame
from clippyops.demo.http import Response, as_stream
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.runs.probes import start
from tests.support.runs import validate
from tests.support.target import CHAT, deltas


@pytest.fixture
def expects_counts(engineer, target):
    """Run against a reply without token counts, and return whether its evidence says that they were expected."""

    def run(*, validation=False):
        target.on(CHAT, as_stream(deltas("Hello.") + frame("done")))
        arguments = [engineer, lookup.environment("dev")]
        begin, asked = (start.validate, []) if validation else (start.probe, [Ask("hello", attempts=1)])
        started = begin(*arguments, *asked, start.Options())
        started.wait()
        return started._turn.attempts[-1].evidence.counts_expected

    return run


def test_counts_are_expected_once_a_validated_reply_had_them(dev, engineer, edit, expects_counts):
    validate(engineer, "dev")
    edit("dev", {"expect.audience": "stack-clippy"})
    assert expects_counts()


def test_they_are_not_expected_without_a_validation(dev, expects_counts):
    assert not expects_counts()


def test_they_are_not_expected_of_another_adapter(dev, engineer, edit, target, expects_counts):
    validate(engineer, "dev")
    edit("dev", {"vars.endpoint": target.url + CHAT, "vars.model": "m"}, adapter="openai")
    assert not expects_counts()


def test_only_a_validation_goes_by_one_that_failed(dev, engineer, target, expects_counts):
    validate(engineer, "dev")
    target.on(CHAT, Response(500))
    validate(engineer, "dev")
    assert expects_counts()
    assert not expects_counts(validation=True)
