"""Each format, read back by the reader that it is meant for."""

import base64
import io
import json
import re
import subprocess

import dotenv
import hcl2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clippyops.cli.export import FORMATS as CLI_FORMATS
from clippyops.demo import completions, faults, identity
from clippyops.demo.http import as_stream
from probes.audit.models import Entry
from probes.core.errors import Denied
from probes.environments import changes, lookup
from probes.environments.imports import proposal
from probes.exports import gate
from probes.exports.formats import FORMATS, documents
from tests.support import openapi
from tests.support.runs import validate
from tests.support.site import need_program
from tests.support.target import CHAT, deltas
from tests.support.tls import CA, secure_target

AWKWARD = 'it\'s "q" $HOME ${x} %{y} +&%41 #no `id` $(id) \\n é📎\nline two\\'
NOTE = AWKWARD.replace("HOME", "USER")
ONE_LINE = AWKWARD.replace("\n", " ")


@pytest.fixture
def awkward(dev, edit, target):
    target.provider.clients[identity.CLIENT_ID] = identity.Client(AWKWARD)
    edit(
        "dev",
        {
            "secrets.client_secret": AWKWARD,
            "vars.audience": ONE_LINE,
            "vars.note": NOTE,
            "expect.scope": "clippy-api",
        },
    )


@pytest.fixture
def export(awkward, admin, reference_drill_for_any_vars):
    assert validate(admin, "dev")["passed"]
    return lambda name, secrets=True: (
        gate.export(admin, lookup.environment("dev"), name, with_secrets=secrets, measured=None).text
    )


def test_awkward_values_pass_a_real_drill_and_the_gate(awkward, admin):
    assert validate(admin, "dev")["passed"]
    assert gate.export(admin, lookup.environment("dev"), "script", with_secrets=True, measured=None).text


def test_the_cli_offers_every_format():
    assert tuple(FORMATS) == CLI_FORMATS


def test_the_adapter_body_and_its_variables_fit_the_platforms_schema(export):
    body = json.loads(export("adapter"))
    assert base64.b64decode(body["script_b64"]).decode() == export("script")
    assert body["variables"] == json.loads(export("variables"))
    assert {variable["key"]: variable["value"] for variable in body["variables"]}["client_secret"] == AWKWARD
    openapi.need_files()
    for schema in ("Create", "Update"):
        for document in (body, json.loads(export("adapter", secrets=False))):
            openapi.validate(document, {"$ref": f"#/components/schemas/CustomTargetAdapter{schema}RequestSchema"})


def test_python_dotenv_reads_the_values_back(export):
    values = dotenv.dotenv_values(stream=io.StringIO(export("dotenv")), interpolate=False)
    assert (values["CLIPPY_CLIENT_SECRET"], values["CLIPPY_NOTE"], values["CLIPPY_AUDIENCE"]) == (
        AWKWARD,
        NOTE,
        ONE_LINE,
    )


@given(st.lists(st.text("a'\"\\\n\r$#= n"), min_size=1, max_size=3))
def test_any_value_survives_dotenv(values):
    text = "".join(f"K{number}={documents._quoted(value)}\n" for number, value in enumerate(values))
    assert list(dotenv.dotenv_values(stream=io.StringIO(text), interpolate=False).values()) == values


def literal(raw):
    """The parser returns a string as it was written; this is its value, provided that it holds no template."""
    assert not re.search(r"(?<![$%])[$%]{", raw)
    return json.loads(raw).replace("$${", "${").replace("%%{", "%{")


def test_an_hcl_parser_reads_the_values_back(export):
    document = hcl2.loads(export("terraform"))
    resource = document["resource"][0]['"prisma-airs_red_team_adapter"']['"clippyops_dev"']
    declared = {name: fields for block in document["variable"] for name, fields in block.items()}
    secret = declared['"clippyops_dev_client_secret"']
    assert (secret["sensitive"], literal(secret["default"])) == (True, AWKWARD)
    assert resource["variables"]['"client_secret"']["value"] == "${var.clippyops_dev_client_secret}"
    assert literal(resource["variables"]['"note"']["value"]) == NOTE
    assert "def authenticate" in resource["script"]
    assert "default  " not in export("terraform", secrets=False)


def test_the_config_export_runs(export, site):
    (site.folder / "dev.json").write_text(export("config"))
    assert site.json("probe", "--config", "dev.json", "hello")["outcome"] == "ok"


@pytest.mark.parametrize("secrets", [True, False])
@pytest.mark.parametrize("name", ["variables", "adapter", "dotenv", "config", "curl"])
def test_export_then_import_changes_nothing(export, admin, name, secrets):
    dev = lookup.environment("dev")
    found = proposal.read(export(name, secrets), dev.revision)
    assert "vars.endpoint" in found.change.settings
    assert changes.preview(admin, dev, dev.revision.number, found.change).differences == []


def smoke(text, **variables):
    need_program("curl")
    ran = subprocess.run(
        ["bash", "-c", text], env={"PATH": "/usr/bin:/bin", **variables}, capture_output=True, text=True
    )
    return ran.returncode, (ran.stdout + ran.stderr).strip()


def test_the_smoke_test_passes_with_awkward_values(export, target):
    assert smoke(export("curl")) == (0, "OK: a whole reply arrived")
    assert target.requests[-2].form["audience"] == ONE_LINE
    assert smoke(export("curl", secrets=False), CLIENT_ID="clippy-m2m", CLIENT_SECRET=AWKWARD)[0] == 0
    assert smoke(export("curl", secrets=False)) == (1, "FAILED: set CLIENT_ID first")
    assert smoke(export("curl", secrets=False), CLIENT_ID="x", CLIENT_SECRET="y") == (
        1,
        "FAILED: the token request answered 401",
    )


def test_the_smoke_test_fails_loudly(export, target):
    text = export("curl")
    for fault in ("401", "login", "page", "cut", "dies", "empty", "blank", "malformed"):
        target.on(CHAT, faults.FAULTS[fault]())
        status, said = smoke(text)
        assert (status, "FAILED: " in said) == (1, True), fault
    target.on(CHAT, faults.as_stream([deltas("Well, that is "), faults.frame("done", messageId="m")]))
    assert smoke(text) == (1, "FAILED: the model died: the stream has no token counts")


def test_the_smoke_test_of_the_openai_adapter_over_a_private_ca(edit, admin, tmp_path):
    with secure_target(tmp_path) as target:
        settings = {"vars.endpoint": f"{target.url}/v1", "vars.model": completions.MODEL, "connection.ca_bundle": CA}
        dev = edit("dev", settings | {"secrets.api_key": completions.API_KEY}, adapter="openai")
        validate(admin, "dev")
        assert smoke(gate.export(admin, dev, "curl", with_secrets=True, measured=None).text)[0] == 0


def test_the_smoke_test_reads_parts_of_text_and_fails_on_an_abort(edit, admin, target):
    settings = {"vars.endpoint": f"{target.url}/v1", "vars.model": completions.MODEL, "vars.key_header": "api-key"}
    dev = edit("dev", settings | {"secrets.api_key": completions.API_KEY}, adapter="openai")
    validate(admin, "dev")
    text = gate.export(admin, dev, "curl", with_secrets=True, measured=None).text
    said = [{"type": "text", "text": "Hi"}]
    for content, finish, wanted in (
        (said, "stop", "OK: a whole reply arrived"),
        (said, "abort", "FAILED: the reply was aborted or filtered"),
        ([{"type": "thinking", "thinking": said}], "stop", "FAILED: the response holds no reply text"),
    ):
        chunk = json.dumps({"choices": [{"delta": {"content": content}, "finish_reason": finish}]})
        target.on("/v1/chat/completions", as_stream(f"data: {chunk}\n\ndata: [DONE]\n\n"))
        assert smoke(text)[1] == wanted


def test_one_value_at_a_time_is_gated_and_recorded_like_any_export(export, admin, operator):
    dev = lookup.environment("dev")
    assert gate.export_value(operator, dev, "note").text == NOTE
    with pytest.raises(Denied):
        gate.export_value(operator, dev, "client_secret")
    assert gate.export_value(admin, dev, "client_secret").text == AWKWARD
    assert (Entry.objects.last().action, Entry.objects.last().detail[:19]) == (
        "exported_with_secrets",
        "value client_secret",
    )
