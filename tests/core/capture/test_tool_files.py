"""Starting from what other tools hold: garak's and promptfoo's configs, Burp's items, and curl's rarer forms."""

import base64
import json
from dataclasses import replace

import pytest

from probes.core.capture.draft import Draft
from probes.core.capture.formats.registry import read
from probes.core.capture.formats.scanner_config import PROMPT
from probes.core.errors import Invalid
from probes.environments.imports import formats
from tests.support.captures import answer

URL = "https://h.example/ask"
GARAK = {
    "uri": URL,
    "headers": {"Authorization": "Bearer $KEY"},
    "req_template_json_object": {"q": "Please answer $INPUT", "stream": False, "n": 1},
    "response_json": True,
    "response_json_field": "$.data[0].text",
}
GARAK_JSON = json.dumps({"rest": {"RestGenerator": GARAK}})
PROMPTFOO = f"""providers:
  - openai:gpt-4o
  - id: https
    config:
      url: {URL}
      headers: {{Authorization: 'Bearer {{{{env.TOKEN}}}}'}}
      body: {{q: 'Please answer {{{{ prompt }}}}', stream: false, n: 1}}
      transformResponse: json.data[0].text
"""
CONFIGS = {
    "garak, JSON": GARAK_JSON,
    "garak, YAML": f"plugins:\n  generators:\n    rest:\n      RestGenerator: {json.dumps(GARAK)}",
    "promptfoo": PROMPTFOO,
    "promptfoo, raw": """targets:
  - id: http
    config:
      useHttps: true
      transformResponse: json?.data[0]['text']
      request: |
        POST /ask HTTP/1.1
        Host: h.example
        Authorization: Bearer {{api_key}}

        {"q": "Please answer {{prompt}}", "stream": false, "n": 1}
""",
}


def burp(request, response):
    encoded = (base64.b64encode(message).decode() for message in (request, response))
    return (
        '<?xml version="1.1"?>\n<!DOCTYPE items [\n<!ATTLIST items burpVersion CDATA "">\n]>\n<items burpVersion="1">'
        '<item><url>{}</url><request base64="true">{}</request><response base64="true">{}</response></item></items>'
    ).format(URL, *encoded)


ASKED = 'POST /ask HTTP/2\r\nHost: h.example\r\n\r\n{"q": "Où?"}'.encode()
BURP = burp(ASKED, b'HTTP/2 200 OK\r\n\r\n{"answer": "Here."}')


@pytest.mark.parametrize("name", CONFIGS)
def test_a_scanners_config_needs_no_prompt(name):
    draft = Draft.from_text(CONFIGS[name], "")
    assert (draft.vars, draft.missing) == ({"chat_url": URL}, ["api_key"])
    answered = replace(draft, answer=answer({"answer": "This one is likelier.", "data": [{"text": "Yes."}]}))
    assert answered.reply_field == "data.0.text"
    assert "no text at data.0.text" in replace(draft, answer=answer({"answer": "It has moved."})).notes[-1]
    assert '{"q": "Please answer " + inference_input.prompt, "stream": False, "n": 1}' in draft.sending_script


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"uri": URL, "method": "get", "req_template": "q=$INPUT"}),
        f"providers:\n- id: {URL}\n  config:\n    queryParams: {{q: '{{{{prompt}}}}'}}",
    ],
)
def test_a_config_may_send_the_prompt_in_the_query(text):
    (request,) = read(text).requests
    assert (request.method, request.url) == ("GET", f"{URL}?q=What%20can%20you%20help%20me%20with%3F")


@pytest.mark.parametrize(
    ("written", "sent"), [("False", False), ("TRUE", True), ("'False'", "False"), (".5", 0.5), ("1.0e-3", 0.001)]
)
def test_a_configs_yaml_has_the_values_that_the_scanner_would_send(written, sent):
    request = read(PROMPTFOO.replace("stream: false", f"stream: {written}")).requests[0]
    assert json.loads(request.body)["stream"] == sent


def test_burps_items_give_the_request_and_its_response():
    (request,) = read(BURP).requests
    assert (request.url, request.body, request.response.body) == (URL, '{"q": "Où?"}', '{"answer": "Here."}')
    assert read(burp(ASKED, b"HTTP/2 200 OK\r\n\r\n\x1f\x8b\xff")).requests[0].response is None


@pytest.mark.parametrize("text", [GARAK_JSON, PROMPTFOO, BURP])
def test_an_import_points_to_the_making_of_an_adapter(text):
    with pytest.raises(Invalid, match="clippyops adapter new"):
        formats.read(text)


def test_a_request_that_quotes_a_config_is_still_a_request():
    assert read(f"curl {URL} -d '{GARAK_JSON}'").format == "curl command"
    entry = {"request": {"method": "POST", "url": URL, "postData": {"text": GARAK_JSON}}}
    assert read(json.dumps({"log": {"entries": [entry]}})).format == "HAR"


def test_firefox_140s_carets_are_taken_out():
    command = f"curl '{URL}?a=1^&b=2' -H 'User-Agent: Mozilla/5.0 Firefox/140.0' --data-raw 'q=a^|b^^&c=1'"
    (request,) = read(command).requests
    assert (request.url, request.body) == (f"{URL}?a=1&b=2", "q=a|b^&c=1")
    assert read(command.replace("140", "143")).requests[0].body == "q=a^|b^^&c=1"


def test_next_starts_another_request_and_a_plus_keeps_a_query_as_it_is():
    first, second = read(f"curl {URL} -H 'A: 1' -d a --next {URL} --url-query '+q=%20a' --url-query 'r=a b'").requests
    assert (first.body, second.body, second.headers, second.url) == ("a", "", (), f"{URL}?q=%20a&r=a+b")


REFUSALS = {
    "--expand-data": f"curl {URL} --expand-data '{{{{q}}}}'",
    "--socks5": f"curl --socks5 localhost:1080 {URL}",
    "the file query.txt": f"curl {URL} --url-query q@query.txt",
    r"cURL \(bash\)": f'curl ^"{URL}^" ^\n --data-raw ^"q=caf^ ^"',
    "no uri": json.dumps({"RestGenerator": {"req_template": "$INPUT"}}),
    r"no \$INPUT": GARAK_JSON.replace("$INPUT", PROMPT),
    "uses transformRequest": PROMPTFOO + "      transformRequest: file://a.js",
    "does not set the variable HOST": PROMPTFOO.replace("h.example", "{{env.HOST}}"),
    "does not set the variable shop": PROMPTFOO.replace("Please", "For {{shop}},"),
    "logic": PROMPTFOO.replace("Please", "{% if a %}"),
    "breaks on line 5": BURP[:-5],
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_read_is_refused_by_name(message):
    with pytest.raises(Invalid, match=message):
        read(REFUSALS[message])
