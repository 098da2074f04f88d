"""A script's own client certificate and CA, against a real nginx."""

import ssl
from dataclasses import replace

import pytest

from clippyops.demo.http import as_json
from probes.core.turn import validation
from probes.core.turn.attempts import Turn, TurnResources
from tests.support import gateways
from tests.support.drills import drill_report
from tests.support.scripts import calling, script
from tests.support.tls import CA, secure_target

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
    report = drill_report(config, launcher)
    assert report.passed
    assert len(target.requests) == 1


def test_nginx_without_a_certificate_names_the_secrets_to_give(turn, target, nginx):
    config = target.config(script("api_key"), base_url=nginx, secrets={"api_key": "k"}, connection={"ca_bundle": CA})
    diagnosis = turn(config).result["diagnosis"]
    assert diagnosis["cause"] == "tls_client_cert_required"
    assert "client_cert and client_key" in diagnosis["fix"]


@pytest.mark.parametrize(("version", "certainty"), [("TLSv1_2", "likely"), ("TLSv1_3", "confirmed")])
def test_a_handshake_that_wants_a_certificate_is_named(turn, tmp_path, version, certainty):
    with secure_target(tmp_path, wants_client_certificate=True, newest=ssl.TLSVersion[version]) as target:
        diagnosis = turn(target.config(connection={"ca_bundle": CA})).result["diagnosis"]
    assert diagnosis["cause"] == "tls_client_cert_required"
    assert diagnosis["certainty"] == certainty


def test_an_expired_certificate_is_refused_by_nginx_and_in_a_handshake(turn, config, tmp_path):
    expired = replace(config, secrets=gateways.client_certificate(tmp_path, days=-2))
    assert turn(expired).result["diagnosis"]["cause"] == "tls_client_cert_refused"
    with secure_target(tmp_path, wants_client_certificate=True) as target:
        diagnosis = turn(replace(expired, vars={"base_url": target.url, "ca_bundle": CA})).result["diagnosis"]
    assert diagnosis["cause"] == "tls_client_cert_refused"
    assert diagnosis["setting"] == "secrets.client_cert"


def test_an_untrusted_server_points_at_the_scripts_own_ca(turn, config):
    diagnosis = turn(replace(config, vars=config.vars | {"ca_bundle": ""})).result["diagnosis"]
    assert diagnosis["setting"] == "vars.ca_bundle"


def test_a_key_that_cannot_be_loaded_is_named(turn, config):
    diagnosis = turn(replace(config, secrets=config.secrets | {"client_key": "client.key"})).result["diagnosis"]
    assert diagnosis["cause"] == "config_incomplete"
    assert diagnosis["setting"] == "secrets.client_key"


@pytest.mark.parametrize("shown", ["key", "repr(key)", "key.split('-----')[2]", "key.replace('\\n', ' ')"])
def test_the_key_is_masked_however_its_lines_are_written(turn, target, tmp_path, shown):
    secrets = gateways.client_certificate(tmp_path)
    source = calling(f"key = context.secrets['client_key']\nprint({shown})\nreturn CallTargetResult({shown})")
    result = turn(target.config(source, secrets=secrets)).result
    assert "[redacted]" in result["reply"]
    assert secrets["client_key"].splitlines()[2] not in str(result)


def test_validation_does_not_blame_the_target_for_a_request_that_it_cannot_repeat(launcher, config):
    source = SCRIPT.replace("timeout=100", "headers={'X-Api-Key': context.secrets['client_secret']}")
    turn = Turn(replace(config, script=replace(config.script, source=source)), validation.ASK, TurnResources(launcher))
    validator = validation.Validator(turn)
    list(validator.events())
    (anonymous,) = (check for check in validator.checks if check.name == "anonymous")
    assert anonymous.state == "skipped"
    assert "of its own" in anonymous.detail
