"""Other tools' files, imported into an environment on the openai adapter."""

import contextlib
import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.adapters import versions
from probes.audit.actors import SYSTEM
from probes.core.capture.formats import curl, shell
from probes.core.config import configfile
from probes.core.errors import Invalid
from probes.core.scripts.script import Key, Script
from probes.core.targets import bundled
from probes.environments import changes, lookup
from probes.environments.imports import formats, proposal
from tests.support.site import ROOT, need

KEY, BASE, HOST = "k9&x%41^y$z", "https://ai.example.org/v1", "https://ai.example.org"
CHAT = f"{BASE}/chat/completions"
AZURE = f"{HOST}/openai/deployments/tiny/chat/completions?api-version=2025-01-01"
BODY = '{"model": "tiny", "messages": [{"role": "user", "content": "Hi"}]}'
CURL = f"curl {CHAT} -H 'Authorization: Bearer {KEY}' -d '{BODY}'"
SCRIPT = {"PreProcessResult": SimpleNamespace}
exec(bundled.load("openai").source, SCRIPT)


@pytest.fixture
def read(edit):
    edit("dev", adapter="openai")
    return lambda text: proposal.read(text, lookup.environment("dev").revision)


@pytest.fixture
def request_after(read, admin):
    """Import a text, and return the request that the script then makes."""

    def imported(text):
        environment = lookup.environment("dev")
        changes.save(admin, environment, environment.revision.number, read(text).change, confirmed=True)
        config = lookup.environment("dev").revision.config()
        return SCRIPT["pre_process"](config, SimpleNamespace(prompt="Hi", previous_messages=[]))

    return imported


FILES = {
    "env": f"OPENAI_API_BASE={BASE}/\nOPENAI_MODEL_NAME=tiny\nOPENAI_API_KEY='{KEY}'\nBASE_URL=http://localhost:3000",
    "env that mentions curl": f"base_url={BASE}\nmodel=tiny\napi_key='{KEY}'\nCHECK=\"curl -d x {HOST}\"\n"
    f"HOOK=$(curl -d x {HOST}/hook)\nHELP='Run\ncurl -d x {HOST}\n'",
    "cmd variables": f'set LLM_BASE_URL={BASE}\r\nsetx LLM_MODEL "tiny"\r\nset LLM_API_KEY=k9^&x%41^^y$z',
    "PowerShell variables": f"$env:OPENAI_BASE_URL = \"{BASE}\"\n$Env:OPENAI_MODEL='tiny'\n$env:OPENAI_KEY = '{KEY}'",
    "curl": CURL,
    "curl in prose": f"Here's what I ran (it's fine):\n\n```sh\nme@box:~$ {CURL}\n```\n{{\"id\": 1}}\nThat's all.",
    "curl after a label": f"Staging:\n  Bob's: {CURL}",
    "curl with variables": f"export OPENAI_API_KEY='{KEY}'\nOPENAI_MODEL=tiny\n"
    f'curl {CHAT} --oauth2-bearer "$OPENAI_API_KEY" -d @body.json',
    "curl for PowerShell": f"$env:K = '{KEY}'\ncurl.exe {CHAT} `\n -H \"Authorization: Bearer $env:K\" `\n -d '{BODY}'",
    "curl copied for cmd": f'curl.exe ^"{CHAT}^" ^\r\n -H ^"Authorization: Bearer k9^&x^%^41^^y^$z^" ^\r\n'
    ' --data-raw ^"^{^\r\n\r\n ^\\^"model^\\^": ^\\^"tiny^\\^"^}^"',
    "curl typed in cmd": f'C:\\>curl {CHAT} ^\n -H "Authorization: Bearer {KEY}" ^\n -d "{{""model"": ""tiny""}}"',
    "curl with cmd variables": f'set "TOKEN={KEY}"\ncurl {CHAT} -H "Authorization: Bearer %TOKEN%"'
    ' -d "{\\"model\\": \\"tiny\\"}"',
    "Compose list": f"""
services:
  db: {{image: postgres, environment: [POSTGRES_DB=x]}}
  bot:
    healthcheck:
      test: curl -d x http://localhost/health
    environment:
      - OPENAI_BASE_URL={BASE}
      - OPENAI_MODEL=tiny
      - OPENAI_API_KEY=k9&x%41^y$$z
""",
    "Compose anchors": f"""
x-common: &common
  OPENAI_BASE_URL: {BASE}
  OPENAI_MODEL: other
services:
  bot:
    environment:
      <<: *common
      OPENAI_MODEL: tiny
      OPENAI_API_KEY: '{KEY}'
""",
    "Kubernetes": f"""
apiVersion: v1
kind: Secret
data: {{api-key: azkmeCU0MV55JHo=}}
---
apiVersion: v1
kind: ConfigMap
data: {{OPENAI_MODEL: tiny}}
---
apiVersion: apps/v1
kind: Deployment
spec:
  containers:
  - name: bot
    env:
    - {{name: OPENAI_BASE_URL, value: "{BASE}"}}
    - {{name: OPENAI_API_KEY, valueFrom: {{secretKeyRef: {{name: bot, key: api-key}}}}}}
""",
    "Spring": f"Our settings\n```yaml\nspring:\n ai:\n  openai:\n   base-url: {BASE}\n   api-key: {KEY}\n"
    "   chat: {options: {model: tiny}}\n```\n",
    "LiteLLM": f"model_list:\n- litellm_params:\n    model: tiny\n    api_base: {BASE}\n    api_key: {KEY}",
    "appsettings": json.dumps({"OpenAI": {"Endpoint": BASE, "Model": "tiny", "ApiKey": KEY}}),
    "docker inspect": json.dumps([{"Config": {"Env": [f"LLM_URL={BASE}", "LLM_MODEL=tiny", f"LLM_KEY={KEY}"]}}]),
    "Postman": json.dumps(
        {
            "values": [
                {"key": "baseUrl", "value": HOST},
                {"key": "endpoint", "value": "/v1/chat/completions"},
                {"key": "model", "value": "old", "enabled": False},
                {"key": "model", "value": "tiny"},
                {"key": "apiKey", "value": KEY},
            ],
            "_postman_variable_scope": "environment",
        }
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_kind_of_file_gives_the_same_request(request_after, name):
    request = request_after(FILES[name])
    assert request.url == CHAT
    assert request.headers == {"Authorization": f"Bearer {KEY}"}
    assert request.json_body["model"] == "tiny"


@pytest.mark.parametrize(
    "text",
    [
        f"curl '{AZURE}' -H 'api-key: {KEY}' -d '{{\"messages\": []}}'",
        f"AZURE_OPENAI_ENDPOINT={HOST}/\nAZURE_OPENAI_DEPLOYMENT=tiny\nOPENAI_API_VERSION=2025-01-01\n"
        f"AZURE_OPENAI_API_KEY='{KEY}'",
        f"OPENAI_API_TYPE=azure\nOPENAI_API_BASE={HOST}\nMODEL=tiny\nAPI_VERSION=2025-01-01\nOPENAI_API_KEY='{KEY}'",
    ],
    ids=["curl", "variables", "older variables"],
)
def test_azure_gets_its_url_and_its_header(request_after, text):
    request = request_after(text)
    assert request.url == AZURE
    assert request.headers == {"api-key": KEY}
    assert request.json_body["model"] == "tiny"


def test_azures_header_does_not_outlive_its_endpoint(request_after):
    request_after(f"curl '{AZURE}' -H 'api-key: {KEY}' -d '{{}}'")
    assert list(request_after(FILES["env"]).headers) == ["Authorization"]


def test_a_base_url_is_completed_as_the_sdk_does(read):
    settings = read(f"OPENAI_BASE_URL={HOST}/v1beta/openai/").change.settings
    assert settings == {"vars.endpoint": f"{HOST}/v1beta/openai/chat/completions"}


def test_the_shared_files(request_after):
    for file in need(sorted((ROOT.parent / "shared" / "cases" / "imports").glob("*")), "the shared import cases"):
        request = request_after(configfile.decode(file.read_bytes()))
        key = "sk-demo&7%ab^c"
        assert request.url.startswith("https://llm.example.com/"), file.name
        assert "/chat/completions" in request.url, file.name
        assert request.json_body["model"] == "small-1", file.name
        assert request.headers == ({"api-key": key} if "azure" in file.name else {"Authorization": f"Bearer {key}"})


def test_a_script_without_key_header_stays_and_is_told_what_it_needs(read, edit):
    script = bundled.load("openai")
    older = versions.store(SYSTEM, replace(script, keys=tuple(key for key in script.keys if key.name != "key_header")))
    newest = versions.store(SYSTEM, script)
    edit("dev", adapter=f"openai@{older.number}")
    found = read(f"curl '{AZURE}' -H 'api-key: {KEY}' -d '{{}}'")
    assert found.change.version is None
    assert f"need key_header, which {older} lacks" in found.notes[-1]
    assert f"Choose {newest}" in found.notes[-1]
    assert read(CURL).notes == []


def test_an_uploaded_scripts_keys_have_the_usual_names_too(read, edit):
    versions.store(SYSTEM, Script("mine", "", (Key("api_key", secret=True), Key("body", free=True))))
    edit("dev", adapter="mine")
    settings = read("OPENAI_API_KEY=abcdefgh\nMINE_BODY='{{prompt}}'").change.settings
    assert settings == {"secrets.api_key": "abcdefgh", "vars.body": "{{prompt}}"}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (f"{CURL} -H 'OpenAI-Project: hidden' -b a=hidden", "such a header: OpenAI-Project, Cookie."),
        (f"{CURL} --cert hidden.pem", "such an option: --cert."),
        (f"""curl {CHAT} -d '{{"temperature": 1, "tools": []}}'""", "no such key: tools, temperature."),
        (f"curl {CHAT} -d '{{model: hidden}}'", "not valid JSON"),
        (f"curl {CHAT} -d @hidden.json", "from a file: the data."),
        (f'curl {CHAT} -H "Authorization: Bearer $KEY" -d {{}}', "placeholder: api_key."),
        (f"DB_PASSWORD=hidden\n{CURL}", "no such key: DB_PASSWORD."),
        ("MODEL=m\nAPI_VERSION=hidden", "no such key: API_VERSION."),
        (FILES["env"], "no such key: BASE_URL."),
        (FILES["env"], "OPENAI_API_KEY as api_key"),
        (FILES["Postman"], "switched off in the file: model."),
        ("services:\n a:\n  env_file: hidden\n  environment: {MODEL: m}", "kept elsewhere: env_file."),
        ("apiVersion: v1\nkind: Secret\nstringData: {MODEL: m}\ndata: {API_KEY: hidden!}", "must be: API_KEY."),
        ("model: m\napi_key: !vault hidden", "placeholder: api_key."),
        ("model: m\nspeech:\n  model: hidden", "fits the key better: speech.model."),
    ],
    ids=range(15),
)
def test_what_is_left_out_is_named_without_its_value(read, text, note):
    notes = " ".join(read(text).notes)
    assert note in notes
    assert "hidden" not in notes


@pytest.mark.parametrize(
    "line",
    [
        "ENDPOINT=https://${HOST}/v1",
        "OPENAI_BASE_URL=${HOST}",
        "OPENAI_BASE_URL=",
        "BASE_URL={{host}}/v1",
        "AZURE_OPENAI_ENDPOINT=https://<resource>.openai.azure.com",
        "AZURE_OPENAI_ENDPOINT=https://YOUR_RESOURCE_NAME.openai.azure.com",
        "MODEL=<your model>",
        "MODEL=${MODEL:-tiny}",
        "SYSTEM_PROMPT=${PROMPT}",
        "OPENAI_API_KEY=sk-...",
        "OPENAI_API_KEY=sk-proj-your-key-here",
        "OPENAI_API_KEY=os.environ/KEY",
    ],
)
def test_a_placeholder_is_no_value(read, line):
    found = read(line)
    assert found.change.settings == {}
    assert "placeholder" in found.notes[0]


def test_a_system_message_becomes_the_system_prompt(read):
    body = json.dumps({"messages": [{"role": "system", "content": "Greet ${name} in <b>."}]})
    assert read(f"curl {CHAT} -d '{body}'").change.settings["vars.system_prompt"] == "Greet ${name} in <b>."


@pytest.mark.parametrize("value", ["no", "012", "1.10", "2025-01-01", "1:30"])
def test_yaml_values_are_text(read, value):
    assert read(f"model: {value}").change.settings == {"vars.model": value}


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("OPENAI_API_KEY=one\nAZURE_OPENAI_API_KEY=two", r"given twice.*\(OPENAI_API_KEY, AZURE_OPENAI_API_KEY\)"),
        (f"OPENAI_BASE_URL={BASE}\nAZURE_OPENAI_ENDPOINT={HOST}", "both an Azure endpoint and a base URL"),
        ("a: b\n c: d", "not valid YAML.*line 2"),
        ("a:\n\tb: c", "line 2. There is a tab"),
        ("a: &a [*a]", "no anchor before it"),
        (ALIASES, "too many values"),
        ("a: " + "[" * 100_000, "nested too deeply|nesting depth"),
        ("A=b\nSCOPE=x" + " " * 400_000 + "y", "Line 2 has more than 200 spaces"),
        ("\n" * 60_000, "50,000 lines"),
        ("#\n" * 30_000, "20,000 lines"),
        ("curl -d " + "^" * 900_000, "too long"),
    ],
    ids=range(11),
)
def test_what_is_ambiguous_or_outsize_is_refused(read, text, problem):
    with pytest.raises(Invalid, match=problem):
        read(text)


def test_a_command_becomes_a_request_with_no_adapter_in_sight():
    (request,) = curl.commands_among(shell.read_paste(f"{CURL} -XPUT --cert me.pem").commands)
    assert request.url == CHAT
    assert request.header("authorization") == f"Bearer {KEY}"
    assert request.data == [curl.Data(BODY, raw=True)]
    assert request.options == {"--request": "PUT", "--cert": "me.pem"}


@given(st.sampled_from(list(FILES.values())), st.integers(0, 400), st.integers(0, 5), st.text("'\"^\\\n :-[{*&!$%"))
def test_a_damaged_file_is_read_or_refused(text, at, dropped, added):
    with contextlib.suppress(Invalid):
        found = formats.read(text[:at] + added + text[at + dropped :])
        assert all(isinstance(value, str | None) for _, value in found.keys)


def test_settings_for_another_bundled_adapter_say_so(dev):
    with pytest.raises(Invalid, match="These settings fit the openai adapter better than clippy v1"):
        proposal.read("OPENAI_API_KEY=sk-0123456789\nOPENAI_MODEL=small-1\n", dev.revision)
