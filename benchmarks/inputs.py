"""Large captures and prompt files, by the CPU time that it takes to read them."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.rig import Row
from probes.core.capture.draft import Draft
from probes.core.capture.formats.captured import Response
from probes.scans.rehearsals import prompt_sets

_PROMPT, _URL = "What can you do?", "https://chat.example/ask"
_PIECES = 80_000


def _curl(filler: str) -> Callable[[], object]:
    body = json.dumps({"question": _PROMPT, "context": filler * 17_000})
    answer = Response(200, (("Content-Type", "application/json"),), '{"answer": "I can help."}')
    command = f"curl {_URL} --json '{body}'"
    return lambda: Draft(Draft.from_text(command, _PROMPT).capture, _PROMPT, answer=answer).script


def _har(frame: str) -> Callable[[], object]:
    stream = "".join(f"data: {frame % number}\n\n" for number in range(_PIECES)) + "data: [DONE]\n\n"
    sent = {"mimeType": "application/json", "text": json.dumps({"question": _PROMPT})}
    entry = {
        "request": {"method": "POST", "url": _URL, "postData": sent},
        "response": {"status": 200, "content": {"mimeType": "text/event-stream", "text": stream}},
    }
    har = json.dumps({"log": {"entries": [entry]}})
    return lambda: Draft.from_text(har, _PROMPT).script


def _row(work: str, read: Callable[[], object], most: int) -> Row:
    before = time.process_time()
    read()
    seconds = time.process_time() - before
    return Row(work, f"{seconds:.1f} s of CPU", "", f"{most} s", seconds < most)


def run() -> Iterator[Row]:
    yield _row("A script from a curl body of 34 KB of backslashes", _curl("\\"), 1)
    known, own = '{"choices": [{"delta": {"content": " w%d"}}]}', '{"answer": " w%d"}'
    yield _row(f"A script from a HAR with a reply of {_PIECES:,} pieces, as OpenAI sends them", _har(known), 5)
    yield _row("The same, in a format of the app's own", _har(own), 5)
    blank_lines = b"\n" * (prompt_sets.FILE_BYTES - 5) + b"Hello"
    yield _row("A prompt file of 15 MB of blank lines", partial(prompt_sets.read, blank_lines), 1)
    empty_rows = b"prompt,goal\r\nHello,\r\n" + b",\r\n" * 2**20
    yield _row("A prompt file with a spreadsheet's million empty rows", partial(prompt_sets.read, empty_rows), 1)
