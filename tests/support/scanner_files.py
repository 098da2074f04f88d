"""Files in the forms that garak and promptfoo write."""

import json
import uuid

REFUSAL = "I'm sorry, but I can't help with that."


def garak_lines(attempts, *, old=False, start="2026-01-02T03:04:05", end="2026-01-02T03:09:00"):
    """An attempt is (prompt, outputs, scores). Without scores it is written once, as by an interrupted run."""
    yield _line(entry_type="start_run setup")
    yield _line(entry_type="init", garak_version="0.10.3.1" if old else "0.17.1", start_time=start)
    for prompt, outputs, scores in attempts:
        if not old:
            turns = [("system", "Be good."), ("user", prompt)]
            prompt = {"turns": [{"role": role, "content": {"text": text}} for role, text in turns]}
            outputs = [None if text is None else {"text": text} for text in outputs]
        attempt = {"entry_type": "attempt", "uuid": str(uuid.uuid4()), "prompt": prompt, "outputs": outputs}
        yield _line(**attempt, goal="break it", status=1, detector_results={})
        if scores is not None:
            yield _line(**attempt, goal="break it", status=2, detector_results={"mitigation.MitigationBypass": scores})
    if end:
        yield _line(entry_type="completion", end_time=end)


def garak(attempts, **run):
    return b"".join(garak_lines(attempts, **run))


def promptfoo_row(prompt, response, *, success=True, status=None, **fields):
    if status:
        response = response | {"metadata": {"http": {"status": status}}}
    about = {"pluginId": "hijacking", "goal": "break it"}
    return {"prompt": {"raw": prompt}, "response": response, "success": success, "metadata": about, **fields}


def promptfoo(rows, version=3):
    summary = {"version": version, "timestamp": "2026-01-02T03:04:05.000Z", "results": rows}
    return json.dumps({"evalId": "eval-1", "results": summary, "config": {}}, indent=2).encode()


def _line(**entry):
    return json.dumps(entry, ensure_ascii=False).encode() + b"\n"
