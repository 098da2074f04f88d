"""Reading a captured request, in each format that it can be copied in."""

import base64
import json
import re
import shlex
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.capture.formats.registry import read
from probes.core.config import limits
from probes.core.errors import Invalid
from probes.environments.imports import formats
from tests.support.site import need_program

URL = "https://h.example/chat?a[]=1&b=%41"
BODY = r"""{"q":"it's é😀! $5 & `x`\n"}"""
HEADERS = {"authorization": "Bearer hunter2", "content-type": "application/json", "cookie": "a=1; b=2"}
BASH_HEADERS = "-H 'authorization: Bearer hunter2' \\\n  -H 'content-type: application/json' \\\n "
CMD_HEADERS = '-H ^"authorization: Bearer hunter2^" ^\n  -H ^"content-type: application/json^" ^\n '
SESSION = """$session = New-Object Microsoft.PowerShell.Commands.WebRequestSession
$session.Cookies.Add((New-Object System.Net.Cookie("a", "1", "/", "h.example")))
$session.Cookies.Add((New-Object System.Net.Cookie("b", "2", "/", ".h.example")))
"""
POWERSHELL_BODY = (
    '([System.Text.Encoding]::UTF8.GetBytes("{`"q`":`"it\'s $([char]233)$([char]55357)$([char]56832)! '
    '`$5 & ``x``\\n`"}"))'
)
RAW_HEADERS = "Authorization: Bearer hunter2\nContent-Type: application/json\nCookie: a=1\nCookie: b=2\n"


def pairs(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def entry(url=URL, response=None, extra=None, **request):
    return {"request": {"method": "POST", "url": url, **request}, "response": response or {}, **(extra or {})}


def har(*entries, creator="Firefox"):
    return json.dumps({"log": {"version": "1.2", "creator": {"name": creator}, "entries": entries}}, indent=1)


COPIES = {
    "Chrome, bash": rf"""curl 'https://h.example/chat?a\[\]=1&b=%41' {BASH_HEADERS} -b 'a=1; b=2' \
  --data-raw $'{{"q":"it\'s é😀\u0021 $5 & `x`\\n"}}'""",
    "Firefox, bash": rf"""curl '{URL}' --globoff --compressed -X POST {BASH_HEADERS} -H 'Cookie: a=1; b=2' \
  --data-raw $'{{"q":"it\'s \xe9\ud83d\ude00\041 $5 & `x`\\n"}}'""",
    "Safari": rf"""curl 'https://h.example/chat?a\[\]=1&b=%41' \
-X 'POST' {BASH_HEADERS} -H 'Cookie: a=1; b=2' \
--data-binary $'{{"q":"it\'s \xe9\ud83d\ude00\041 $5 & `x`\\n"}}'""",
    "Burp, bash": rf"""curl --path-as-is -i -s -k -X $'POST' {BASH_HEADERS} -b $'a=1; b=2' \
  --data-binary $'{{\"q\":\"it\'s \xc3\xa9\xf0\x9f\x98\x80! $5 & `x`\\n\"}}' $'{URL}'""",
    "Chrome, cmd": rf"""curl ^"https://h.example/chat?a^\[^\]=1^&b=^%^41^" {CMD_HEADERS} -b ^"a=1; b=2^" ^
  --data-raw ^"^{{^\^"q^\^":^\^"it's ^é^😀^! ^$5 ^& `x`^\^\n^\^"^}}^" """,
    "Firefox, cmd": rf"""curl.exe ^"https://h.example/chat?a^[^]=1&b=^%^41^" {CMD_HEADERS} -H ^"Cookie: a=1; b=2^" ^
  --data-raw ^"{{\"q\":\"it's ^é^😀^! \$5 & \`x\`\\n\"}}^" """,
    "Chrome, PowerShell": f"""{SESSION}Invoke-WebRequest -UseBasicParsing -Uri "{URL}" `
-Method "POST" `
-WebSession $session `
-Headers @{{
"authority"="h.example"
  "method"="POST"
  "path"="/chat"
  "scheme"="https"
  "authorization"="Bearer hunter2"
}} `
-ContentType "application/json" `
-Body {POWERSHELL_BODY}""",
    "Firefox, PowerShell": f"""{SESSION}Invoke-WebRequest -UseBasicParsing -Uri "{URL}" `
-Method POST `
-WebSession $session `
-Headers @{{
"Authorization" = "Bearer hunter2"
}} `
-ContentType "application/json" `
-Body {POWERSHELL_BODY}""",
    "Postman, PowerShell": f"""$headers = New-Object "System.Collections.Generic.Dictionary[[String],[String]]"
$headers.Add("Authorization", "Bearer hunter2")
$headers.Add("Content-Type", "application/json")
$headers.Add("Cookie", "a=1; b=2")
$body = @'
{BODY}
'@
$response = Invoke-RestMethod '{URL}' -Method 'POST' -Headers $headers -Body $body
$response | ConvertTo-Json""",
    "raw, HTTP/2": f"POST /chat?a[]=1&b=%41 HTTP/2\nHost: h.example\n{RAW_HEADERS}Content-Length: 3\n\n{BODY}",
    "raw, absolute": f"POST {URL} HTTP/1.1\n{RAW_HEADERS}\n{BODY}",
    "HAR": har(entry(headers=pairs({":authority": "h.example", **HEADERS}), postData={"text": BODY})),
}
PASTES = {
    "as copied": lambda text: text,
    "CRLF and a BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
    "a title and blank lines": lambda text: f"\nThe request that works\n\n{text}\n\n",
    "fenced": lambda text: f"```sh\n{text}\n```\n",
}


def only(text):
    (request,) = read(text).requests
    return request


@pytest.mark.parametrize("paste", PASTES)
@pytest.mark.parametrize("copy", COPIES)
def test_every_copy_gives_the_same_request(copy, paste):
    request = only(PASTES[paste](COPIES[copy]))
    headers = {name.lower(): value for name, value in request.headers if name not in ("Host", "Content-Length")}
    assert request.method == "POST"
    assert request.url == URL
    assert headers == HEADERS
    assert request.body == BODY


@pytest.mark.parametrize(
    ("copy", "joint"),
    [("Chrome, bash", " ;\n"), ("Chrome, cmd", "&\r\n"), ("Chrome, PowerShell", ";\r\n"), ("raw, HTTP/2", "\n\n")],
)
def test_copy_all_gives_each_request(copy, joint):
    assert read(joint.join([COPIES[copy]] * 3)).requests == (only(COPIES[copy]),) * 3


def test_hundreds_of_commands_are_read_without_those_for_data_addresses():
    assert len(read("curl 'data:image/png;base64,AA' ;\n" + f"{COPIES['Chrome, bash']} ;\n" * 600).requests) == 600


@pytest.fixture(scope="module")
def recorder():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen = self, self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            self.send_response_only(204)
            self.end_headers()

        do_POST = do_PUT = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-d a=1 -d b=me@h",
        "-d me@h",
        "--data-raw @me",
        "-XPUT --json '{\"a\":' --json 1}",
        "-sG -d a=1 --data-urlencode 'q=a b&é'",
        "--data-urlencode '=a+b' --data-urlencode 'c d'",
        "-u 'me:a:é' -b 'a=1; b=2'",
        "-F 'q=a b' -F 'r=\"c\"' --form-string s=@d",
        "--oauth2-bearer abc -H 'content-type: text/plain' -d hi",
    ],
)
def test_a_command_is_read_as_the_real_curl_sends_it(recorder, options):
    need_program("curl")
    origin = f"http://127.0.0.1:{recorder.server_port}"
    command = f"curl -q --noproxy '*' '{origin}/c?z=1#part' {options}"
    subprocess.run(shlex.split(command), check=True, capture_output=True)
    (sent, body), request = recorder.seen, only(command)

    def without_boundary(text):
        return re.sub(r"-{24}\w+", "ClippyOpsFormBoundary", text)

    assert request.method == sent.command
    assert request.url.lower() == (origin + sent.path).lower()
    assert request.body == without_boundary(body)
    for name in ("Content-Type", "Authorization", "Cookie"):
        assert request.header(name) == without_boundary(sent.headers.get(name, ""))


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r“‘"), min_size=1))
def test_any_quoted_body_arrives_intact(body):
    assert only(f"curl https://h --data-raw {shlex.quote(body)}").body == body


def test_certificates_and_the_proxy_are_named():
    capture = read("curl https://h -E 'C:\\me.pem:hunter2' --key me.key --cacert ca.pem -x p:3128 -U 'me:a@b'")
    assert capture.client_cert_file == "C:\\me.pem"
    assert capture.client_key_file == "me.key"
    assert capture.ca_file == "ca.pem"
    assert capture.proxy == "http://me:a%40b@p:3128"
    assert capture.notes == ("The client certificate's password was left out. Give its key without one.",)


@pytest.mark.parametrize(
    "text",
    [
        'R=$(curl https://h/new -d a=1)\nid=$(echo "$R" | jq -r .id)\ncurl "https://h/c/${id}" -d a=1',
        '$r = irm https://h/new -Method Post\nirm "https://h/c/$($r.id)"',
    ],
)
def test_a_variable_that_an_answer_fills_keeps_its_name(text):
    capture = read(text)
    assert [request.url for request in capture.requests] == ["https://h/new", "https://h/c/$id"]
    assert capture.notes == ()


@pytest.mark.parametrize(
    "text",
    [
        'curl https://h -H "Authorization: Bearer ${MINE}"',
        'curl https://h ^\n -H "Authorization: Bearer %MINE%"',
        'MINE=$(cat file)\ncurl https://h -H "Authorization: Bearer $MINE"',
        'irm https://h -Headers @{Authorization = "Bearer " + $env:MINE}',
    ],
)
def test_an_unset_credential_keeps_its_name(text):
    assert only(text).header("Authorization") == "Bearer $MINE"
    assert "$MINE" in read(text).notes[0]


def test_a_password_with_a_dollar_in_it_is_kept_and_not_quoted():
    capture = read('curl https://h -d "password=k9$hunter2"')
    assert capture.requests[0].body == "password=k9$hunter2"
    assert capture.notes == ()


def test_powershell_builds_json_and_forms_from_hash_tables():
    table = "@{q = 'it''s'; n = @(1, $true)}"
    assert json.loads(only(f"$b = {table} | ConvertTo-Json\nirm https://h -Body $b").body) == {
        "q": "it's",
        "n": [1, True],
    }
    assert only("$p = @{Uri='https://h'; Method='Post'; Body=@{q='a b'}}\nirm @p").body == "q=a+b"
    assert only("irm https://h/c -Body @{q='a b'}").url == "https://h/c?q=a+b"


@pytest.mark.parametrize(
    ("header", "url", "said"),
    [
        ("Origin: http://app", "http://h:81/c", "http was taken from its Origin"),
        ("Origin: null\nReferer: http://app/", "http://h:81/c", "http was taken from its Referer"),
        ("Accept: */*", "https://h:81/c", "https was assumed"),
        ("Upgrade: websocket", "wss://h:81/c", "https was assumed"),
    ],
)
def test_a_raw_request_says_where_its_scheme_came_from(header, url, said):
    capture = read(f"GET /c HTTP/1.1\nHost: h:81\n{header}\n")
    assert capture.requests[0].url == url
    assert said in capture.notes[0]


@pytest.mark.parametrize(
    "rest",
    [
        "Content-Length: 2\r\n\r\néHTTP/2 201 Created\r\n\r\nhello",
        "\r\né\r\n\r\nHTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201\r\nContent-Length: 99\r\n\r\nhello\r\n",
        "\né\nHTTP/1.1 201 Created\nTransfer-Encoding: chunked\n\n2\nhe\n3\nllo\n0\n\n",
        "\né\nHTTP/1.1 201 Created\nTransfer-Encoding: chunked\n\nhello",
    ],
)
def test_a_response_may_follow_a_raw_request(rest):
    request = only(f"POST /c HTTP/1.1\r\nHost: h\r\n{rest}")
    assert request.body == "é"
    assert request.response.status == 201
    assert request.response.body == "hello"


def test_a_body_may_quote_another_format():
    body = "curl https://other\nGET / HTTP/1.1\niwr https://other"
    assert only(f"POST /c HTTP/1.1\nHost: h\nContent-Length: {len(body)}\n\n{body}").body == body
    assert only(f"curl https://h -d '{body}'").body == body
    assert only(f"iwr https://h -Body '{body}'").body == body


def test_a_har_is_put_in_order_without_what_cannot_be_sent():
    capture = read(
        har(
            entry("https://h/2", extra={"startedDateTime": "2026-01-02T03:04:05Z"}, bodySize=9),
            entry("https://h/1", {"status": 0}, {"startedDateTime": "2026-01-02T04:04:04.5+01:00"}),
            entry("data:image/png;base64,AA", extra={"startedDateTime": "2026-01-02T03:04:06Z"}),
            entry("https://[", extra={"startedDateTime": "2026-01-02T03:04:07Z"}),
        )
    )
    assert [request.url for request in capture.requests] == ["https://h/1", "https://h/2"]
    assert capture.requests[0].response is None
    assert capture.notes == (
        "Entries of the HAR that could not be read were left out: 1.",
        "Requests whose body the browser left out of the HAR: 1.",
    )


@pytest.mark.parametrize(
    ("content", "extra", "body"),
    [
        ({"text": base64.b64encode("é".encode()).decode(), "encoding": "base64"}, {}, "é"),
        ({"text": "/w==", "encoding": "base64"}, {}, ""),
        ({"size": 9}, {}, ""),
        ({}, {"_eventSourceMessages": [{"eventName": "delta", "data": "a\nb"}]}, "event: delta\ndata: a\ndata: b\n\n"),
    ],
)
def test_a_hars_response_becomes_text(content, extra, body):
    assert only(har(entry(response={"status": 200, "content": content}, extra=extra))).response.body == body


def test_a_har_may_list_fields_and_cookies_alone():
    request = only(har(entry(postData={"params": pairs({"q": "a&b"})}, cookies=pairs({"a": "1"}))))
    assert request.body == "q=a%26b"
    assert request.header("Content-Type") == "application/x-www-form-urlencoded"
    assert request.header("Cookie") == "a=1"


def test_a_websocket_has_one_message_a_line():
    frames = [("send", 1, '{\n"a":1}'), ("receive", 1, "hi"), ("send", 2, "AA=="), ("send", 1, "b")]
    messages = [{"type": kind, "opcode": opcode, "data": data} for kind, opcode, data in frames]
    request = only(har(entry("https://h/ws", {"status": 101}, {"_webSocketMessages": messages})))
    assert request.url == "wss://h/ws"
    assert request.body == '{ "a":1}\nb'
    assert request.response.body == "hi"


def test_a_sanitized_har_is_pointed_out():
    preflight = entry(headers=pairs({"Access-Control-Request-Headers": "authorization,content-type"}))
    assert "was sanitized" in read(har(preflight, entry())).notes[0]
    assert "may have been sanitized" in read(har(entry(), creator="WebInspector")).notes[0]
    assert read(har(entry(headers=pairs(HEADERS)), creator="WebInspector")).notes == ()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", "is empty"),
        ("hunter2", "not a curl command"),
        ("c\0u\0r\0l\0", "UTF-16"),
        ('await fetch("https://h", {"body": "hunter2"});', "Copy as cURL"),
        ('{"key": "hunter2"}', "not a HAR"),
        ('{"log": {"entries": [\n{"a": "hunter2', "line 2"),
        ('{"log":' + "[" * 5000, "not JSON"),
        (har(), "no request"),
        ("curl https://h\n  -H 'a: hunter2'", "line 2, an option stands alone"),
        ("curl https://h \\\n\n  -d 'hunter2'", "line 3, an option stands alone"),
        ("iwr https://h\n-Body 'hunter2'", "line 2, a parameter stands alone"),
        ("curl -u me:hunter2", "no URL"),
        ("curl https://h -d 'hunter2", "never closed"),
        ("curl https://me:hunter2@h:port/", "host and port"),
        ("curl ftp://me:hunter2@h/", "no curl command with an http"),
        ("curl https://h -H $'a: hunter2\\r\\nb: c'", "line break"),
        ("curl https://h -H 'Bearer hunter2: c'", "header number 1"),
        ("curl https://h -d @body.json", "the file body.json"),
        ("curl https://h -F 'a=@me.png;type=image/png'", "the file me.png,"),
        ("curl https://h -d @- <<EOF\nhunter2\nEOF", "standard input"),
        ("curl $TOKEN_URL/c", r"URL from \$TOKEN_URL, which the text does not set"),
        ('curl https://h -d "q=$PROMPT"', r"body from \$PROMPT"),
        ('curl https://h -d "q=k9$hunter2"', "use single quotes"),
        ('curl https://h -d "$(cat hunter2)"', "another command's output"),
        ("curl https://h --ntlm -u me:hunter2", "--ntlm"),
        ('iwr https://h `\n-Body "hunter2', 'line 2, a " is never closed'),
        ("iwr https://h -InFile body.json", "the file body.json"),
        ("iwr https://h -Headers $mine", "-Headers"),
        ("iwr https://h -Body $mine", r"\$mine"),
        ("iwr https://h -Body " + "(" * 99, "nested too deeply"),
        ('$a = "aa"\n' + '$a = "$a$a"\n' * 40 + "iwr https://h", "too much text"),
        ("POST /c HTTP/1.1\nCookie: hunter2\n", "no Host header"),
        ("POST /c HTTP/1.1\nHost: h\nhunter2\n", "Line 3 is not a header"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_refusal_says_why_and_quotes_no_secret(text, reason):
    with pytest.raises(Invalid, match=reason) as refusal:
        read(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("start", "most", "said"), [('{"log":', limits.CAPTURE_BYTES, "50 MB"), ("curl h.a ", limits.COMMAND_BYTES, "5 MB")]
)
def test_too_much_is_refused(start, most, said):
    with pytest.raises(Invalid, match=f" {said} at most"):
        read(start + "a" * most)


@pytest.mark.parametrize("copy", ["Chrome, PowerShell", "raw, HTTP/2"])
def test_import_finds_the_settings_that_the_curl_command_gives(copy):
    assert formats.read(COPIES[copy]).keys == formats.read(COPIES["Firefox, bash"]).keys


@pytest.mark.parametrize("text", ["A=1\nB='\nGET / HTTP/1.1\n'", "A: '1'\nB: |\n  iwr https://h\nC: x"])
def test_import_reads_settings_that_quote_a_request_as_settings(text):
    assert ("A", "1") in formats.read(text).keys
