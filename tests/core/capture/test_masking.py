"""Hiding the secrets in a refused paste, and putting them back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.capture.masking import has_marks, hide, restore

# Each ~ stands for a secret. It is short and plain, so only its place gives it away.
PLACES = [
    "curl https://h/c -H 'Authorization: Bearer ~' -d 'hello'",
    'curl https://h/c -H "X-Api-Key: ~" -d "hello',
    "curl https://h/c -H $'x-auth-token: ~' -d hello",
    "curl https://h/c -H “api-key: ~” -d hello",
    "curl https://h/c -H 'Cookie: a=~; b=\"~\"; c=~' -d hello",
    "curl https://h/c -b 'a=~; b=~' -d hello",
    "curl https://h/c --cookie a=~ -d hello",
    "curl https://h/c -u me:~ -d hello",
    "curl https://h/c -sume:~ -d hello",
    "curl https://h/c --user='me:~ ~' -d hello",
    "curl https://h/c -u 'me:~'\\''~' -d hello",
    "curl https://h/c --proxy-user me:~ --oauth2-bearer ~ --pass ~ -d hello",
    "curl https://h/c -x me:~@proxy:3128 -d hello",
    "curl https://h/c --cert me.pem:~ -d hello",
    "curl https://me:~@h/c -d hello",
    "curl https://me:~/~@h/c -d hello",
    "curl 'https://h/c?key=~&q=hello&access_token=~'",
    "curl https://h/t -d 'client_secret=~ &~&scope=hello'",
    'curl https://h/t -d "{\\"password\\": \\"~ ~\\", \\"q\\": \\"hello\\"}"',
    'curl ^"https://h/c^" ^\n  -H ^"authorization: ~^" ^\n  -b ^"a=~; b=^\\^"~^\\^"; c=~^" ^\n -d hello',
    'curl ^"https://h/c^" --data-raw ^"^{^\\^"token^\\^":^\\^"~^\\^",^\\^"q^\\^":^\\^"hello^\\^"^}^"',
    "export API_KEY=~\nPASSWORD='~ ~'\nhello",
    'set "API_KEY=~ ~"\nsetx API_KEY ~\nhello',
    '$session.Cookies.Add((New-Object System.Net.Cookie("a", "~`"~", "/", "hello")))',
    '-Headers @{\n"authorization"="Bearer ~"\n  "x-csrf" = "~"\n} -Body "{`"secret`":`"~`",`"q`":`"hello`"}"',
    '$headers.Add("X-Api-Key", "~")\n$token = "~"\nhello',
    "POST /c?sig=~ HTTP/1.1\r\nCookie: a=~; b=~\r\nProxy-Authorization: Basic ~\r\n\r\nhello",
    "HTTP/1.1 200 OK\nSet-Cookie: a=~; Path=/\n\nhello",
    '--b\r\nContent-Disposition: form-data; name="password"\r\n\r\n~\r\n--b\r\nhello',
    '{"headers": [{"name": "Authorization",\n "value": "~"}, {"name": "q", "value": "hello"}',
    '{"cookies": [{"name": "a]", "value": "~"}, {"value": "~", "name": "b"}], "value": "hello"',
    '{"refreshToken": "~\\"~", "apiKey":\n  "~", "q": "hello"}',
    "{'password': '~', 'q': 'hello'}",
    "<Password>~</Password><q>hello</q>",
    "variables=%7B%22token%22%3A%22~%22%7D&q=hello",
    "hello -----BEGIN RSA PRIVATE KEY-----\n~\n~\n-----END RSA PRIVATE KEY-----",
    "hello -----BEGIN PRIVATE KEY-----\n~\n~",
    'hello {"password": "~',
]


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_hidden_for_its_place_and_comes_back(place):
    text = place.replace("~", "hunter")
    hidden, values = hide(text)
    assert "hunter" not in hidden
    assert "hello" in hidden
    assert has_marks(hidden)
    assert restore(hidden, values) == text


@pytest.mark.parametrize(
    "secret",
    [
        "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln",
        "sk-proj-abcdefghijkl",
        "9f86d081884c7d659a2feaa0c55ad015",
        "3b241101-e2bb-4255-8caf-4136c566a962",
        "wJalrXUtnFEMI/K7MDENG/bPxRfiCY+zQ==",
    ],
)
def test_a_secret_is_hidden_for_its_looks(secret):
    assert hide(f"X-Thing: {secret} and more") == ("X-Thing: [secret-1] and more", {"[secret-1]": secret})


def test_a_random_part_of_a_path_is_hidden_alone():
    assert hide("https://h.org/hooks/Xk29fLq07ZpWm3Tb/chat")[0] == "https://h.org/hooks/[secret-1]/chat"


def test_what_is_no_secret_stays():
    text = (
        "$session = New-Object Microsoft.PowerShell.Commands.WebRequestSession\n"
        "curl https://ai.example.org/openai/deployments/gpt-4o-mini-2024-07-18/chat/completions --key me.key "
        """-H 'Content-Type: application/x-www-form-urlencoded' -d '{"max_tokens": 100, "auth": null}'"""
    )
    assert hide(text) == (text, {})
    assert not has_marks(text)


def test_a_secret_has_one_mark_wherever_it_stands():
    assert hide("password=opensesame\nsay opensesame")[0] == "password=[secret-1]\nsay [secret-1]"


def test_a_mark_in_the_text_is_not_given_to_another_secret():
    hidden, values = hide("key=[secret-1] token=hunter")
    assert hidden == "key=[secret-1] token=[secret-2]"
    assert restore(hidden, values) == "key=[secret-1] token=hunter"


def test_an_edited_text_gets_its_secrets_back():
    hidden, values = hide("crl https://h -u me:hunter")
    assert restore(hidden.replace("crl", "curl"), values) == "curl https://h -u me:hunter"


@given(st.lists(st.sampled_from([*PLACES, "[secret-1]", "[secret-", "2]", "\n", "'", '"', " ", "key="]), max_size=6))
def test_any_text_comes_back_exactly(pieces):
    text = "".join(pieces)
    assert restore(*hide(text)) == text
