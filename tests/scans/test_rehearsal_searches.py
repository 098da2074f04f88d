"""The searches in simulated time, against every kind of limiter."""

import heapq
import math
import random

import pytest

from probes.scans.rehearsals import questions, rate
from probes.scans.rehearsals.pacer import Answer, CountReached, Fate, Pacer
from probes.scans.rehearsals.report import Status
from probes.scans.rehearsals.service import DEFAULT_COUNT, DEFAULT_MAX_RATE
from tests.support.limiters import FixedWindow, SlidingWindow, TokenBucket

BEFORE_THE_RATE = 15  # about as many prompts as a rehearsal sends for its other questions


class Simulated:
    """`refusal` is "retry-after", "429", or "503", which does not say that it is a limit."""

    def __init__(self, limiter=None, refusal="429", seconds=0.5, longest=math.inf, flaky=0):
        self.limiter, self.refusal, self.seconds, self.longest, self.flaky = limiter, refusal, seconds, longest, flaky
        self.time, self.pending, self.sent_at, self.waits = 0.0, [], [], []
        self.refusals = 0
        self.random = random.Random(1)

    def now(self):
        return self.time

    def send(self, question):
        self.sent_at.append(self.time)
        answer = Answer(question, Fate.REPLIED, self.seconds)
        if wait := self.limiter and self.limiter.wait(self.time + self.random.uniform(0, 0.02)):
            self.refusals += 1
            retry_after = math.ceil(wait) if self.refusal == "retry-after" else None
            answer = Answer(
                question, Fate.FAILED if self.refusal == "503" else Fate.REFUSED, 0.05, retry_after=retry_after
            )
        elif len(question.text) > self.longest or self.random.random() < self.flaky:
            answer = Answer(question, Fate.FAILED, 0.05, cause="app_error")
        heapq.heappush(self.pending, (self.time + answer.seconds, len(self.sent_at), answer))

    def receive(self, seconds):
        if not self.pending or self.pending[0][0] > self.time + seconds:
            self.time += seconds + 1e-9
            return None
        at, _, answer = heapq.heappop(self.pending)
        self.time = max(at, self.time)
        if answer.retry_after:
            self.waits.append((self.time, self.time + answer.retry_after))
        return answer


def searched(line, count=DEFAULT_COUNT, max_rate=DEFAULT_MAX_RATE):
    pacer = Pacer(line, count, max_rate, at_once=32)
    for _ in range(BEFORE_THE_RATE):
        pacer.plain()
    return rate.search(pacer, lambda stage: None)


def limiters(limit):
    """Each with how long a reply takes."""
    for offset in range(0, 60, 10):
        yield f"fixed window from {offset}", FixedWindow(limit, offset=offset), 0.5
    yield "sliding window", SlidingWindow(limit), 0.5
    yield "sliding window and a slow model", SlidingWindow(limit), 5
    for burst in (1, 5, 20, limit // 2, limit):
        yield f"bucket of {burst}", TokenBucket(limit, burst), 0.5
    if limit % 60 == 0:
        yield "fixed second", FixedWindow(limit // 60, seconds=1), 0.5
        yield "sliding second", SlidingWindow(limit // 60, seconds=1), 0.5
    for at_once in (2, 8):
        seconds = 60 * at_once / limit
        yield f"{at_once} at once", SlidingWindow(at_once, seconds), seconds


@pytest.mark.parametrize("refusal", ["retry-after", "429", "503"])
def test_a_hidden_limit_of_240_is_found_quickly_and_gently(refusal):
    for name, limiter, seconds in limiters(240):
        line = Simulated(limiter, refusal, seconds)
        found = searched(line)
        assert 144 <= found.safe <= 240, name
        assert line.time < 290, name
        assert line.refusals < 40, name
        assert not any(start < at < end for start, end in line.waits for at in line.sent_at), name


@pytest.mark.parametrize("refusal", ["retry-after", "429", "503"])
@pytest.mark.parametrize("limit", [10, 50, 120])
def test_lower_limits_come_out_safe(limit, refusal):
    for name, limiter, seconds in limiters(limit):
        line = Simulated(limiter, refusal, seconds)
        assert 0.4 * limit <= searched(line).safe <= limit, name
        assert line.refusals < 50, name


@pytest.mark.parametrize(("count", "max_rate"), [(40, 600), (DEFAULT_COUNT, 45), (DEFAULT_COUNT, DEFAULT_MAX_RATE)])
def test_with_no_limit_it_keeps_to_its_own_and_says_what_it_did_not_reach(count, max_rate):
    line = Simulated(seconds=2)
    found = searched(line, count, max_rate)
    assert found.safe is None
    assert len(line.sent_at) <= count
    assert all(later - first > 60 for first, later in zip(line.sent_at, line.sent_at[max_rate:], strict=False))
    assert ("40 allowed requests ran out" in found.finding.not_reached) == (count == 40)
    assert found.reached is None if count == 40 else 0.95 * max_rate < found.reached <= max_rate


def test_a_model_too_slow_for_the_rate_is_not_credited_with_it():
    found = searched(Simulated(seconds=20))
    assert found.reached == pytest.approx(32 * 3, abs=3)
    assert "too slow" in found.finding.not_reached


def test_a_rare_failure_is_not_a_limit():
    assert searched(Simulated(SlidingWindow(240), flaky=0.005)).safe >= 144


def test_a_count_that_ends_during_the_measurement_gives_a_safe_estimate():
    line = Simulated(TokenBucket(50, 50))
    searched(line)
    found = searched(Simulated(TokenBucket(50, 50)), count=len(line.sent_at) - 50)
    assert 20 <= found.safe <= 50
    assert found.finding.status is Status.WARNED


def test_a_limit_by_the_hour_is_a_failure_and_not_a_rate():
    line = Simulated(FixedWindow(100, seconds=3600), "retry-after")
    found = searched(line)
    assert found.safe is None
    assert found.finding.status is Status.FAILED
    assert line.refusals == 1


@pytest.mark.parametrize("longest", [280, 1_050, 4_096, 8_000, 31_999, 99_000])
@pytest.mark.parametrize("refusal", ["429", "503"])
def test_the_longest_prompt_is_found_behind_a_rate_limit(longest, refusal):
    pacer = Pacer(Simulated(SlidingWindow(10), refusal, longest=longest), 200, 600, 32)
    pacer.plain()
    assert 0.9 * longest <= questions.longest_prompt(pacer).longest <= longest


def test_no_prompt_of_the_team_is_left_in_doubt():
    pacer = Pacer(Simulated(longest=4_096), 200, 600, 32)
    pacer.plain()
    assert questions.longest_prompt(pacer, range(4_000, 4_200)).longest == 4_096


def test_a_count_is_never_passed_one_prompt_at_a_time():
    pacer = Pacer(line := Simulated(FixedWindow(0)), 3, 600, 32)
    with pytest.raises(CountReached):
        pacer.plain()
    assert len(line.sent_at) == 3
