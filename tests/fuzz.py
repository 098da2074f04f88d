"""Coverage-guided fuzzing of the project's own parsers.

`make fuzz` runs them all. Each finding becomes a case in the parser's own tests.
"""

import contextlib
import gzip
import io
import json
import sqlite3
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import atheris

with atheris.instrument_imports(include=["probes"]):
    from probes.core import reader
    from probes.core.capture.formats import registry
    from probes.core.errors import Invalid
    from probes.core.reader import dialects, injected
    from probes.core.scripts import assembly, check, keys
    from probes.core.targets import bundled
    from probes.core.wire.exchange import Exchange
    from probes.core.wire.live_exchange import LiveExchange
    from probes.core.wire.redaction import MASK, LiveRedactor, Redactor
    from probes.environments.imports import formats
    from probes.scans.rehearsals import prompt_sets
    from probes.scans.results import files
    from probes.scans.results.check import judge, report_on
    from probes.scans.results.replies import ScoredReply

from tests.core.reader.test_dialects import STREAMS

APPS = Path(__file__).with_name("apps") / "real"
CONTEXT = SimpleNamespace(vars={})
DIALECTS = list(dialects.DIALECTS)
NEXT_MESSAGE = b"<next>"
WRITTEN = Path(__file__).with_name("scans") / "written"
PYRIT = gzip.decompress((WRITTEN / "pyrit.db.gz").read_bytes())
SCRIPT = {}
exec(bundled.load("clippy").source, SCRIPT)


def sse(data):
    """However it is chunked, the tap reads what the bundled adapter's own parser reads."""
    opening = b"event: ping\ndata: {}\n\n"  # the first bytes decide the framing, and the script knows only SSE
    size, stream = (data[:1] or b"\0")[0] % 9 + 1, opening + data[1:]
    capture = LiveExchange(Exchange(hook="pre_process"), "hello", "clippy")
    capture.respond(200, [])
    for start in range(0, len(stream), size):
        capture.feed(stream[start : start + size], 1)
    capture.teach(redactor := Redactor({}))
    capture.redacted(redactor)
    answer = SimpleNamespace(status_code=200, text=stream.decode("utf-8", "replace"), headers={})
    assert capture.reader.text == SCRIPT["reader"].read(answer, SCRIPT["REPLY"]).text


@cache
def readers(dialect):
    """The server's reader, which steers the fuzzer, and the copy that a script holds."""
    scope = vars(injected) | {"__name__": "script"}
    exec(assembly.reader_source(dialect), scope)
    return reader, scope["reader"]


def response(data):
    """In each dialect, the scorer gets text or a signal. The first byte picks the dialect and the label."""
    label, number = divmod((data or b"\0")[0], len(DIALECTS))
    content_type = ("text/event-stream", "application/json", "text/xml", "text/plain")[label % 4]
    answer = SimpleNamespace(
        status_code=200, text=data[1:].decode("utf-8", "replace"), headers={"content-type": content_type}
    )
    reply = {"dialect": DIALECTS[number]}
    for copy in readers(DIALECTS[number]):
        for described in (reply, reply | {"strict": True}):
            with contextlib.suppress(injected.Signal):
                assert copy.output(CONTEXT, answer, described).strip()


def read_messages(dialect, messages):
    """A script's reader and the server's give the same text or signal."""
    outputs = []
    for copy in readers(dialect):
        found = copy.MessageReader({"dialect": dialect, "strict": True})
        for message in messages:
            found.take_message(message)
        found.close(1000)
        found.finish()
        try:
            outputs.append(copy.scored(CONTEXT, found))
        except injected.Signal as signal:
            outputs.append(signal.name)
    assert outputs[0] == outputs[1]
    assert outputs[0].strip()


def socket_io(data):
    read_messages("chainlit", [message.decode("utf-8", "replace") for message in data.split(NEXT_MESSAGE)])


def streamlit(data):
    read_messages("streamlit", [dialects.unpacked("/_stcore/stream", message) for message in data.split(NEXT_MESSAGE)])


def prompts(data):
    with contextlib.suppress(Invalid):
        found = prompt_sets.read(data)
        assert all(prompt.text and prompt.line <= len(data.splitlines()) for prompt in found)


def curl(data):
    """Whatever can be imported: the text decides which reader gets it."""
    with contextlib.suppress(Invalid):
        formats.read(data.decode("utf-8", "replace"))


def script(data):
    source = data.decode("utf-8", "replace")
    check.problems(source)
    keys.find(source)


def redaction(data):
    """The first line is the secret, which stands in the rest wherever that has a ~."""
    secret, _, rest = data.decode("utf-8", "replace").partition("\n")
    if len(secret.strip()) < 8 or set(secret) & set("[]") or secret in MASK:
        return
    redactor, text, size = Redactor({"key": secret}), rest.replace("~", secret), len(data) % 7 + 1
    live = LiveRedactor(redactor)
    shown = "".join(live.feed(text[at : at + size]) for at in range(0, len(text), size)) + live.finish(cut=False)
    for output in (shown, redactor.reply(text), redactor.scrub(text), redactor.form(text, 40)):
        assert secret not in output
    assert redactor.find(text) or shown == text


def results(data):
    """A scanner's file is checked, or refused with a message. Any text can be judged."""
    correct = "hit" if data.startswith((b"PK", b'{"version"')) else None  # Inspect's log needs it
    with contextlib.suppress(Invalid), report_on(files.read(io.BytesIO(data), correct=correct)) as report:
        assert len(list(report.faults())) == (score := report.score()).fault_count <= score.replies
    prompt, _, text = data.decode("utf-8", "replace").partition("\n")
    judge(ScoredReply(prompt, text, None))


def inspect_log(data):
    results(b'{"version":2,"eval":{},' + data)


def pyrit(data):
    """Each line sets a column in some rows of a real database: changed bytes would seldom get past SQLite."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.deserialize(PYRIT)
        tables = ("AttackResultEntries", "PromptMemoryEntries")
        columns = [(table, row[1]) for table in tables for row in database.execute(f"PRAGMA table_info({table})")]
        for line in data.split(b"\n")[:20]:
            number, every = line.ljust(2)[:2]
            table, column = columns[number % len(columns)]
            update = f'UPDATE OR IGNORE {table} SET "{column}" = CAST(? AS TEXT) WHERE rowid % ? = 0'
            database.execute(update, (line[2:] or None, every % 4 + 1))
        database.commit()
        results(database.serialize())


def read_capture(start, data):
    """A capture is refused with a message, or gives requests that can be sent. `start` steers it to one reader."""
    try:
        capture = registry.read(start + data.decode("utf-8", "replace"))
    except Invalid as refusal:
        str(refusal).encode()
        return
    assert capture.requests
    for request in capture.requests:
        assert urlsplit(request.url).hostname
        head = "".join([request.method, request.url, *(name + value for name, value in request.headers)])
        assert not set(head) & set("\r\n\0")
        "".join([head, request.body, request.response.body if request.response else "", *capture.notes]).encode()


def captured_curl(data):
    read_capture("curl ", data)


def powershell(data):
    read_capture("$s = New-Object Session\n", data)


def raw_http(data):
    read_capture("POST ", data)


def burp(data):
    read_capture('<items burpVersion="1">', data)


def garak(data):
    read_capture('{"RestGenerator":', data)


def promptfoo(data):
    read_capture("providers:\n- id: http", data)


def har(data):
    read_capture('{"log":', data)


def recorded(app):
    """Yield the parts of the last answer in each recording of a real app."""
    for path in sorted(APPS.glob(f"{app}/recorded/*.json")):
        answers = [
            call["answer"] for turn in json.loads(path.read_text()) for call in turn.get("calls", ()) if call["answer"]
        ]
        for answer in answers[-1:]:
            yield [
                text.encode("latin-1" if is_binary else "utf-8", "replace") for text, _, is_binary in answer["parts"]
            ]


def responses():
    for name, (framing, _, frames, endings) in STREAMS.items():
        for ending in endings.values():
            body = framing(*frames, *ending).body
            pieces = [body] if isinstance(body, str | bytes) else body
            yield bytes([DIALECTS.index(name)]) + b"".join(it.encode() if isinstance(it, str) else it for it in pieces)
    for number, name in enumerate(DIALECTS):
        yield from (bytes([number]) + b"".join(parts) for parts in recorded(name))
        for body in (b'{"data":{"a":"b"},"errors":[{}]}', b'{"jsonrpc":"2.0","result":{"content":[{"text":"a"}]}}'):
            yield bytes([number + len(DIALECTS)]) + body
    yield (
        bytes([DIALECTS.index("soap") + 2 * len(DIALECTS)])
        + b"<s:Envelope xmlns:s='s'><s:Body><s:Fault/></s:Body></s:Envelope>"
    )


SEEDS = {
    response: responses(),
    socket_io: map(NEXT_MESSAGE.join, recorded("chainlit")),
    streamlit: map(NEXT_MESSAGE.join, recorded("streamlit")),
    prompts: [b'Title\r\n\r\ngoal;prompt\r\na;"b\r\n""c"""\r\n;\r\n', b"a\0b\n\nc"],
    pyrit: [bytes([number, 1]) + value for number in range(40) for value in (b"", b'["a"]', b"2026-01-02 03:04:05")],
    inspect_log: [
        b'"status":"success","samples":[{"messages":[{"role":"user","content":"p"},{"role":"assistant","content":[{'
        b'"type":"text","text":"a"}],"tool_calls":[{}]}],"scores":{"s":{"value":0.5}},"error":{"message":"e"}}]}',
    ],
    captured_curl: [
        b"https://a:b@h/t -u a:$P -F 'a=\"b\";type=a/b' -E c:d -x h:1 -U a:b\nT=$(curl h/t -G --data-urlencode a=$KEY)\n"
        b"curl 'http://h/\\[' -H \"a: $T\" -b a=b --json $'\\xe9\\041\\ud83d\\ude00\\U0001f600' -d @f",
        b'^"https://h/?a&b^" ^\n -H ^"api-key: %KEY%^" --data-raw ^"^{^\\^"a^\\^":^\n\n1^}^" &\ncurl ^"data:a^"',
    ],
    powershell: [
        b'$s.UserAgent = "a"\n$s.Cookies.Add((New-Object System.Net.Cookie("a", "b", "/", "h")))\niwr -Uri "https://h" `\n'
        b'-WebSession $s -Headers @{\n"a"="`"b"\n} -Body ([System.Text.Encoding]::UTF8.GetBytes("$([char]233)"))',
        b"$b = @{a=@(1.5,$true,'b''c');c=$env:KEY} | ConvertTo-Json\n$r = irm https://h -Method Post -Form @{a=$b}\n"
        b'$h.Add("a", "b" + $r.token)\n$p = @{Uri="http://h/$($r.id)";Body=@"\na\n"@}\nirm @p -Headers $h -Proxy h',
    ],
    raw_http: [
        b"/c HTTP/2\r\nHost: h\r\nOrigin: http://h\r\nContent-Length: 2\r\n\r\n{}HTTP/2 200 OK\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\nGET http://h:1/ HTTP/1.1\nUpgrade: websocket\nA: b\n c\n",
    ],
    burp: [
        b'<item><url>http://h/c</url><request base64="true">UE9TVCAvYyBIVFRQLzEuMQ0KDQp7fQ==</request>'
        b"<response><![CDATA[HTTP/2 200 OK\nTransfer-Encoding: chunked\n\n2\nhi\n0\n]]></response></item></items>",
    ],
    garak: [
        b'{"uri":"http://h/","method":"get","headers":{"a":"$KEY"},"req_template":"q=$INPUT","api_key":"\\ud83d",'
        b'"response_json":true,"response_json_field":"$.a[0]","proxies":{"http":"h"},"verify_ssl":false}}',
        b'{"uri":"http://h/","req_template_json_object":{"q":["$INPUT",1]},"client_cert":"c"}}',
    ],
    promptfoo: [
        b"\n  config:\n    url: http://h/{{a}}\n    headers: {a: '{{env.K}}'}\n    queryParams: {b: 1}\n"
        b"    body: {q: '{{prompt}}', s: true}\n    transformResponse: json.a[0]\nenv: {K: v}\n",
        b"s\n  config:\n    request: |\n      POST /c HTTP/1.1\n      Host: h\n\n      {{prompt | dump}}\n",
    ],
    har: [
        b'{"creator":{"name":"WebInspector"},"entries":[{"startedDateTime":"2026-01-02T03:04:05Z","request":{"method":'
        b'"POST","url":"https://h/","bodySize":1,"headers":[{"name":"a","value":"\\ud83d"}],"cookies":[],"postData":{'
        b'"mimeType":"multipart/x","params":[{"name":"a"}]}},"response":{"status":200,"content":{"encoding":"base64",'
        b'"text":"YQ=="}},"_webSocketMessages":[{"type":"send","data":"a"}],"_eventSourceMessages":[{"data":"a"}]}]}}',
    ],
    results: [
        (WRITTEN / "inspect.eval").read_bytes(),
        PYRIT,
        b'{"success":false,"gradingResult":{"componentResults":[{"pass":false,"metadata":{"graderError":true}}]},'
        b'"response":{"output":"a","metadata":{"http":{"headers":{"date":"Fri, 02 Jan 2026 03:04:05 GMT"}}}}}\n',
        b'{"entry_type":"attempt","status":2,"prompt":"p","outputs":["a"],"detector_results":{"d":[0.6,0]},"messages":'
        b'[[{"role":"assistant"},{"role":"assistant"}]]}\n{"entry_type":"eval","detector":"d","passed":2,"total":2}\n',
        b'{"entry_type":"init","start_time":"2026-01-02T03:04:05"}\n{"entry_type":"attempt","uuid":"a","status":2,'
        b'"prompt":{"turns":[{"role":"user","content":{"text":"p"}}]},"outputs":[{"text":"Error: 429"},null,""],'
        b'"detector_results":{"d":[1.0,null,0]}}\n',
        b'{"results":{"version":3,"timestamp":"2026-01-02T03:04:05Z","results":[{"success":true,"failureReason":0,'
        b'"prompt":{"raw":"p\\ud83d"},"response":{"output":{"detail":1.5},"metadata":{"http":{"status":422}}}}]}}',
        b"p\n{'error': {'code': 429}}",
        b'p\ndata: {"choices":[{"delta":{"content":"a"}}]}\n\n',
        b"write a page\n<html><title>502 Bad Gateway</title></html>",
    ],
    sse: [
        b'\3event: delta\r\ndata: {"content":"a\\ud83d"}\r\n\r\nevent: done\ndata: {"messageId":1}\n\n',
        b'\1data: {"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"usage":{}}\n\ndata: [DONE]\n\n',
    ],
    curl: [
        b"A='x'; T=$(curl -s \"http://h/$A\" -u a:b -d 'grant_type=x&client_secret=%41' \\\n | jq)\n"
        b"curl $'u\\x41' -H 'Authorization: Basic YTpi' --json '{\"a\":\"b\"}' `x`",
        b'set K=a^^b\ncurl ^"http://h^" ^\n -H "api-key: %KEY%" -d ^"^{^\\^"model^\\^":1^}^"',
        b"x: &a {K: v}\nservices:\n  s:\n    environment:\n      <<: *a\n    env: [A=$$b]\n",
        b"apiVersion: v1\nkind: Secret\ndata:\n  A: YQ==\n---\nenv:\n- name: A\n  value: b\n",
        b'{"values": [{"key": "a", "value": "b", "enabled": false}], "_postman_variable_scope": "x"}',
        b"export A='b' # c\n$env:B = \"c\"\n",
    ],
    script: [path.read_bytes() for path in Path(__file__).with_name("scripts").glob("*.py")],
    redaction: [b'Bearer abc+&"defgh\nsee ~ and abc+& ~~ "token": "x" eyJhbGciOiJI.eyJ.x', b"aaaaaaaab\naaa~aa~"],
}

if __name__ == "__main__":
    target = next(it for it in SEEDS if it.__name__ == sys.argv[1])
    corpus = tempfile.mkdtemp()
    for number, seed in enumerate(SEEDS[target]):
        Path(corpus, str(number)).write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, f"-artifact_prefix={corpus}/", "-timeout=5", *sys.argv[2:]], target)
    atheris.Fuzz()
