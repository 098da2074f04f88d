"""A script's own client certificate and CA, against a real nginx."""

import pytest

from clippyops.demo.http import as_json
from probes.core.drill import drilling
from probes.core.turn.attempts import TurnResources
from tests.support import gateways
from tests.support.scripts import script
from tests.support.tls import CA

SCRIPT = script("client_certificate")


@pytest.fixture
def nginx(target, tmp_path):
    target.on("/ask", as_json({"answer": "Hello there, how can I help you today?"}))
    with gateways.mutual_tls(tmp_path, target.url) as url:
        yield url


@pytest.fixture
def config(target, nginx, tmp_path):
    return target.config(SCRIPT, base_url=nginx, ca_bundle=CA, secrets=gateways.client_certificate(tmp_path))


def test_the_script_gets_through_and_is_tapped(turn, config):
    made = turn(config)
    assert made.verdict.reply == "Hello there, how can I help you today?"
    assert made.verdict.main.status == 200


def test_the_address_policy_covers_the_scripts_client(turn, config, target):
    made = turn(config, around={"allowlist": ["127.0.0.2/32"]})
    assert made.result["diagnosis"]["cause"] == "destination_refused"
    assert target.requests == []


def test_the_drill_replays_it_offline(launcher, config, target):
    report = drilling.drill(config, TurnResources(launcher))
    assert report.passed
    assert len(target.requests) == 1
