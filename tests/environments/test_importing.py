import base64
import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.adapters import versions
from probes.core.errors import Invalid
from probes.environments import changes, lookup
from probes.environments.imports import curl_commands, proposal

AUTH, CHAT, SECRET = "https://sso.example.com/token", "https://chat.example.com/api/chat", "a$b#c=d+e&f"
WANTED = {"vars.auth_url": AUTH, "vars.endpoint": CHAT, "secrets.client_id": "m2m", "secrets.client_secret": SECRET}
SECOND = f"""
curl -N -X POST {CHAT} -H "Authorization: Bearer $TOKEN" -H 'content-type: application/json' \\
  -d '{{"conversationId": "A-FRESH-UUID", "message": "hello"}}'
"""


@pytest.fixture
def read(db):
    return lambda text: proposal.read(text, lookup.environment("dev").revision)


def test_only_a_request_with_messages_is_advised_to_use_openai(read):
    assert "openai" not in " ".join(read(SECOND).notes)
    assert "fit the openai adapter" in read(SECOND.replace('"message": "hello"', '"messages": []')).notes[0]


@pytest.mark.parametrize(
    "text",
    [
        f"AUTH_URL={AUTH}\nENDPOINT={CHAT}\nCLIENT_ID=m2m\nCLIENT_SECRET={SECRET}",
        f"\ufeff# dev\r\nexport CLIPPY_AUTH_URL='{AUTH}'\r\n\r\n clippy_endpoint = {CHAT} # chat\r\n"
        f'ClientId="m2m"\r\nCLIENT_SECRET="{SECRET}"\r\nclient_id=m2m\r\n',
        f"[dev]\nDev settings\nAUTH_URL={AUTH}\rENDPOINT={CHAT}\rCLIENT_ID=m2m\rCLIENT_SECRET='{SECRET}'\r",
        json.dumps(
            {"vars": {"auth_url": AUTH, "ENDPOINT": CHAT, "client_secret": SECRET}, "secrets": {"client_id": "m2m"}}
        ),
        json.dumps([{"key": name.partition(".")[2], "value": value, "type": "VAR"} for name, value in WANTED.items()]),
        json.dumps(
            {"name": "x", "variables": [{"key": name.partition(".")[2], "value": it} for name, it in WANTED.items()]}
        ),
        json.dumps({name.partition(".")[2]: value for name, value in WANTED.items()}),
        "Dev settings\n```json\n" + json.dumps({name.partition(".")[2]: it for name, it in WANTED.items()}) + "\n```\n",
    ],
    ids=range(8),
)
def test_files_as_people_save_them_give_the_same_settings(read, text):
    assert read(text).change.settings == WANTED


@pytest.mark.parametrize(
    ("first", "method"),
    [
        (
            f"TOKEN=$(curl -s {AUTH} -d grant_type=client_credentials -d client_id=m2m \\\n"
            f"  -d client_secret='{SECRET}' | jq -r .access_token)",
            "post",
        ),
        (
            f'export S=\'{SECRET}\' U={AUTH}\r\n$ TOKEN="$(curl -sSX POST "$U" --data-urlencode "client_secret=${{S}}" \\ \r\n'
            '  --data grant_type=client_credentials -dclient_id=m2m)"',
            "post",
        ),
        (
            f"T=`curl --url {AUTH} --data-raw 'grant_type=client_credentials&client_id=m2m&client_secret=a%24b%23c%3Dd%2Be%26f'`",
            "post",
        ),
        (
            f'curl.exe {AUTH} ^\n -F grant_type=client_credentials -F client_id=m2m ^\n -F "client_secret={SECRET}"',
            "post",
        ),
        (
            f"curl {AUTH} --json '{json.dumps({'client_id': 'm2m', 'client_secret': SECRET})}' # it's Auth0's way",
            "post",
        ),
        (f"curl -u $'m2m:{SECRET}' -d grant_type=client_credentials {AUTH} > token.json", "basic"),
        (
            f"curl -H 'Authorization: Basic {base64.b64encode(f'm2m:{SECRET}'.encode()).decode()}' -d grant_type=x {AUTH}",
            "basic",
        ),
    ],
    ids=range(7),
)
def test_the_curl_check_in_its_many_spellings(read, first, method):
    assert read(first + SECOND).change.settings == WANTED | {"vars.auth_method": method}


@pytest.mark.parametrize(
    "value", ["", "$CLIENT_SECRET", "${SECRET}", "<your secret>", "**********", "null", "[redacted]", "changeme"]
)
def test_a_placeholder_never_overwrites_a_secret(read, value):
    found = read(f"SCOPE=x\nCLIENT_SECRET='{value}'")
    assert found.change.settings == {"vars.scope": "x"}
    assert "placeholder: client_secret" in found.notes[0]


@pytest.mark.parametrize("value", ["$ecretPass1", "x$CLIENT_SECRET", "<a>b", "**a**", "null-and-void", "${HOME}x"])
def test_a_secret_that_only_resembles_one_comes_through(read, value):
    assert read(f"CLIENT_SECRET='{value}'").change.settings == {"secrets.client_secret": value}


def test_the_platforms_redaction_flag_is_believed(read):
    assert read('[{"key": "client_secret", "value": "abc…", "is_redacted": true}]').change.settings == {}


def test_what_is_left_out_is_named_without_its_value(read):
    notes = " ".join(read('SCOPE=x\n\nc2VjcmV0LXZhbHVlLTEyMzQ=\nDB_PASSWORD=hunter2\nCLIENT_SECRET="open\n').notes)
    assert ("line 3, 5" in notes, "DB_PASSWORD" in notes) == (True, True)
    assert not any(text in notes for text in ("c2Vj", "hunter2", "open"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("CLIENT_SECRET=one\nclippy_client_secret=two", "secrets.client_secret: It is given twice"),
        ('{"vars": {"scope": "a", "scope": "b"}}', "given twice"),
        ('{"vars": {"scope": ["a"]}}', "must be text"),
        ('[{"value": "x"}]', "Item 1"),
        ("curl -d 'client_secret=x\n", "line 1, a ' is never closed"),
        ("curl -d " + "$(" * 500, "nested too deeply"),
        ("A=xxxxxxxx\n" + "A=$A$A\n" * 60 + "curl -d x", "too much text"),
        ("OTHER=1", "Nothing in it"),
        ("x" * 1_100_000, "1 MB"),
    ],
    ids=range(9),
)
def test_bad_input_is_refused_with_its_cause(read, text, problem):
    with pytest.raises(Invalid, match=problem):
        read(text)


def test_a_file_for_another_stored_adapter_moves_to_it(read):
    change = read('{"adapter": "openai", "vars": {"model": "m"}}').change
    assert (change.version, change.settings) == (versions.find("openai"), {"vars.model": "m"})


@given(
    st.lists(
        st.sampled_from([*"'\"\\`$()\n#;&= ^{}", "curl ", "-d ", "-u", "-H ", "$'", "\\x4", "client_secret=", "A"])
    )
)
def test_any_shell_text_is_read_or_refused(pieces):
    with contextlib.suppress(Invalid):
        assert all(isinstance(name, str) for name, _ in curl_commands.read("".join(pieces)).keys)


@pytest.mark.parametrize(
    "typed", ["<your secret>", '"$kc_pass"', "${SECRET:-}", '"$(cat /run/secret)"', "'${{ secrets.X }}'"]
)
def test_a_placeholder_in_the_curl_check_is_left_alone(read, typed):
    found = read(f"curl {AUTH} -d grant_type=client_credentials -d client_secret={typed} -d scope=x")
    assert found.change.settings == {"vars.auth_url": AUTH, "vars.auth_method": "post", "vars.scope": "x"}


@pytest.mark.parametrize(
    "data", ['"grant_type=x&client_secret=abcdefgh&response_type=token"', "client_secret=abcdefgh>out.json"]
)
def test_what_follows_a_secret_is_not_part_of_it(read, data):
    assert read(f"curl {AUTH} -d {data}").change.settings["secrets.client_secret"] == "abcdefgh"


def test_a_secret_does_not_reach_the_preview_as_a_var(read, engineer):
    assert read("export SCOPE=x CLIENT_SECRET=hunter2\nAUDIENCE=a b").change.settings == {"vars.audience": "a b"}
    found = read('[{"key": "audience", "value": "hunter2", "type": "SECRET"}]')
    plan = changes.preview(engineer, lookup.environment("dev"), 1, found.change)
    assert [str(it) for it in found.preview(plan.differences)] == ["vars.audience: (blank) → (hidden)"]


def test_curly_quotes_are_read_as_straight_ones(read):
    first = (
        f"curl {AUTH} -d “grant_type=client_credentials” -d ‘client_id=m2m’ --data-urlencode ‘client_secret={SECRET}’"
    )
    assert read(first + SECOND).change.settings == WANTED | {"vars.auth_method": "post"}


def test_clippys_own_names_and_its_base_url_are_known(read):
    settings = read("M2M_SCOPE=x\nbase_url=https://chat.example.com/\nAUDIENCE=<your audience>").change.settings
    assert settings == {"vars.scope": "x", "vars.endpoint": CHAT}


def test_two_tabs_keep_their_own_previews(as_role):
    client = as_role("admin")
    tickets = {
        slug: client.post(f"/environments/{slug}/import/", {"text": f"SCOPE=for-{slug}"}).context["ticket"]
        for slug in ("dev", "staging")
    }
    assert client.post("/environments/staging/import/", {"ticket": tickets["dev"], "base": 1}).status_code == 409
    for slug, ticket in tickets.items():
        client.post(f"/environments/{slug}/import/", {"ticket": ticket, "base": 1})
        assert lookup.environment(slug).revision.vars["scope"] == f"for-{slug}"
