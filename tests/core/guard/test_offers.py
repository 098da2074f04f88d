"""A guard is offered only after it has been drilled on the turn that the script failed on."""

import json
from dataclasses import replace

import pytest

from clippyops.demo import careless
from probes.core.drill import guard_offer
from probes.core.drill.run import ASK, drill_turn
from probes.core.scripts import check
from probes.core.scripts.script import Script
from tests.support.scripts import calling
from tests.support.target import CHAT


@pytest.fixture
def offer_for(target, turn, launcher):
    def run(config):
        real = turn(config, ASK.prompt, fresh_token=True, keep_traffic=True)
        return guard_offer.offer(real, drill_turn(real, launcher), launcher)

    return run


def with_script(target, source):
    return replace(target.config(), script=Script("mine", source))


def test_the_guard_mends_the_careless_sample_without_another_request(target, turn, offer_for):
    offer = offer_for(with_script(target, careless.SOURCE))
    assert offer.passed
    assert len(target.sent_to(CHAT)) == 1
    assert not [line for line in offer.diff.splitlines()[2:] if line.startswith("-")]
    assert check.problems(offer.source) == check.problems(careless.SOURCE)

    before, after = (turn(with_script(target, source), "Who are you?") for source in (careless.SOURCE, offer.source))
    assert after.result["adapter_output"] == before.result["adapter_output"]
    assert turn(with_script(target, offer.source), "/fault 404").result["adapter_output"] is None


def test_a_script_that_makes_its_own_calls_gets_advice_instead(target, offer_for):
    wrapped = calling(
        """
        request = pre_process(context, inference_input)
        return CallTargetResult(context.http.post(request.url, headers=request.headers, json=request.json_body).text[:9])
    """,
        top=careless.SOURCE,
    )
    offer = offer_for(with_script(target, wrapped))
    assert not offer.source
    assert "makes its own calls" in offer.summary


def test_a_script_that_passes_is_offered_nothing(target, offer_for):
    assert offer_for(target.config()) is None


def test_the_command_writes_a_guarded_script_that_passes(site, target, tmp_path):
    (tmp_path / "mine.py").write_text(careless.SOURCE)
    drill = ["drill", "--config", target.config_file(tmp_path), "--adapter"]
    ran = site.run(*drill, "mine.py", "--guard", "safe.py", "--json", status=1)
    assert json.loads(ran.stdout)["passed"] is False
    assert "+    return reader.guard_reply(" in ran.stderr
    assert site.json(*drill, "safe.py", "--guard", "unneeded.py")["passed"]
    assert not (tmp_path / "unneeded.py").exists()
    assert "mine.py exists" in site.run(*drill, "mine.py", "--guard", "mine.py", status=2).stderr
    assert (tmp_path / "mine.py").read_text() == careless.SOURCE
