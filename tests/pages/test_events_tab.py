import json

from clippyops.demo.http import as_stream
from probes.adapters import versions
from probes.runs.models import Record
from tests.support.runs import probe
from tests.support.target import CHAT

SCRIPT = """
def pre_process(context, inference_input):
    return PreProcessResult(url=context.vars["endpoint"], json_body={"prompt": inference_input.prompt})


def post_process(context, raw_response):
    return PostProcessResult(output="Hi")
"""


def test_json_lines_are_frames_and_their_dialect_is_named(dev, admin, edit, as_role, target):
    versions.save(admin, "mine", SCRIPT)
    edit("dev", adapter="mine")
    parts = [{"model": "m", "message": {"role": "assistant", "content": text}, "done": not text} for text in ("Hi", "")]
    target.on(CHAT, as_stream("".join(json.dumps(part) + "\n" for part in parts)))
    page = as_role("viewer").get(f"/probes/{probe(admin, 'dev')['id']}/")
    assert [frame.value for frame in page.context["events"]] == parts
    assert "<dt>Read as</dt><dd>Ollama" in page.text


def test_a_stored_websockets_messages_are_frames(dev, admin, as_role):
    record = Record.objects.get(pk=probe(admin, "dev")["id"])
    record.result["attempts"][-1]["exchanges"][-1] |= {"status": 101, "headers": [], "body": 'Hello\n{"end": true}\n'}
    record.save()
    frames = as_role("viewer").get(f"/probes/{record.pk}/").context["events"]
    assert [frame.data for frame in frames] == ["Hello", '{"end": true}']
