"""A fix names the value and its field, and a product's advice appears for that product alone."""

import socket

import pytest

from clippyops.demo import identity
from clippyops.demo.http import Response, as_json
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.targets import bundled
from tests.support.answers import ask, cause_of, warnings_of
from tests.support.scripts import calling
from tests.support.target import CHAT


@pytest.mark.parametrize("product", ["clippy", "vllm", "inference_model", "m2m", "conversationid"])
def test_the_catalogue_holds_no_products_advice(product):
    texts = {code: f"{cause.summary} {cause.fix}".lower().replace("clippyops", "") for code, cause in CAUSES.items()}
    assert [code for code, text in texts.items() if product in text] == []


def test_a_targets_advice_is_for_known_causes():
    assert {code for target in bundled.TARGETS.values() for code in target.advice} <= set(CAUSES)


def test_clippy_gets_its_own_advice(turn, target):
    assert "INFERENCE_MODEL" in turn(target.config(), "/fault empty").result["diagnosis"]["fix"]


def test_another_app_with_a_conversation_id_is_not_taken_for_clippy(turn, target):
    target.on(CHAT, as_json({"error": "bad"}, 400))
    source = calling("""
        context.http.post(context.vars["endpoint"], json={"conversationId": 1, "message": inference_input.prompt})
        raise_target_error("refused")
    """)
    assert "Clippy" not in str(turn(target.config(source), "a" * 9000).result["diagnosis"])


@pytest.mark.parametrize(
    ("wrong", "name", "value"),
    [
        ({"scope": "profile"}, "scope", "clippy-api"),
        ({"scope": "nope"}, "scope", "clippy-api"),
        ({"endpoint": "{url}/"}, "endpoint", "{url}/api/chat"),
    ],
)
def test_a_fix_names_the_value(turn, target, wrong, name, value):
    settings = {key: text.format(url=target.url) for key, text in wrong.items()}
    diagnosis = turn(target.config(**settings)).result["diagnosis"]
    value = value.format(url=target.url)
    assert diagnosis["fix"].startswith(f"Set {name} to {value}.")
    assert diagnosis["setting"] == f"vars.{name}"
    assert diagnosis["suggestion"] == value


def test_a_value_that_is_set_already_is_not_suggested(turn, target):
    secrets = {"client_id": "other-audience", "client_secret": identity.CLIENT_SECRET}
    config = target.config(secrets=secrets, audience=identity.AUDIENCE, expect={"audience": identity.AUDIENCE})
    diagnosis = turn(config).result["diagnosis"]
    assert diagnosis["cause"] == "audience_mismatch"
    assert diagnosis["suggestion"] is None


def test_a_script_is_not_linked_to_a_key_that_it_lacks(turn, target):
    diagnosis = ask(turn, target, Response(403, "", {"WWW-Authenticate": "Bearer error=insufficient_scope"}))[
        "diagnosis"
    ]
    assert diagnosis["cause"] == "scope_missing"
    assert diagnosis["setting"] is None


def test_at_first_set_up_the_unchecked_issuer_and_audience_come_first(turn, target):
    config = target.config(secrets={"client_id": "other-audience", "client_secret": identity.CLIENT_SECRET})
    result = turn(config).result
    diagnosis, claims = result["diagnosis"], result["token"]["claims"]
    assert diagnosis["summary"] == "The target refused the token, whose issuer and audience could not be checked."
    assert diagnosis["evidence"][0].startswith(f"The token's iss is {claims['iss']}. It is unchecked")
    assert diagnosis["evidence"][1].startswith(f"The token's aud is {claims['aud']}. It is unchecked")
    assert diagnosis["fix"].startswith("First compare the token's iss and aud")
    assert [other["cause"] for other in diagnosis["alternatives"][:2]] == ["issuer_mismatch", "audience_mismatch"]


def test_a_dns_failure_in_a_scripts_own_client_is_not_the_proxys(turn, target):
    """The script stands in for the resolver, since a real look-up would leave the machine."""
    top = """
        import httpx, socket
        def unknown(*arguments, **options):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    """
    source = calling('socket.getaddrinfo = unknown\nhttpx.get("http://localhost:9/", trust_env=False)', top)
    assert cause_of(turn(target.config(source, connection={"proxy": target.url})).result) == "dns_failed"


def test_a_proxy_that_is_down_is_named(turn, target):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert cause_of(turn(target.config(connection={"proxy": proxy})).result) == "proxy_failed"


def test_a_killed_probe_is_not_blamed_on_the_adapter(turn, target):
    source = calling("os.kill(os.getpid(), signal.SIGKILL)", "import os, signal")
    diagnosis = turn(target.config(source)).result["diagnosis"]
    assert diagnosis["cause"] == "probe_interrupted"
    assert diagnosis["hop"] == "clippyops"


def test_an_end_without_counts_is_a_cut_where_the_validated_reply_had_them(turn, target):
    result = turn(target.config(), "/fault quiet", around={"counts_expected": lambda: True}).result
    assert result["outcome"] == "partial"
    assert result["reply"] == "Sure, here is how to"
    assert cause_of(result) == "model_failed"
    assert result["diagnosis"]["certainty"] == "likely"


def test_an_end_without_counts_only_warns_otherwise(turn, target):
    result = turn(target.config(), "/fault quiet").result
    assert result["outcome"] == "ok"
    assert warnings_of(result) == ["reply_maybe_cut"]
