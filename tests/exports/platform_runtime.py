"""The least that runs an exported Pattern A adapter. It shares no code with ClippyOps.

It reads the export and some prompts from standard input, and prints what the scorer would get for each.
"""

import base64
import importlib.util
import json
import sys
from types import SimpleNamespace as Record

import httpx


class Signal(Exception):
    pass


def signal(name):
    def raise_it(message="", retry_after=None):
        raise Signal(name, message)

    return raise_it


def turn(code, keys, prompt, http):
    hooks = dict.fromkeys(("AuthResult", "SessionPreProcessResult", "PreProcessResult", "PostProcessResult"), Record)
    hooks |= {f"raise_{it}": signal(it) for it in ("rate_limited", "auth_error", "content_filtered", "target_error")}
    exec(code, hooks)
    context = Record(vars=keys["VAR"], secrets=keys["SECRET"], auth={}, session={}, http=http)
    if "authenticate" in hooks:
        context.auth = hooks["authenticate"](context).data
    if "session_pre_process" in hooks:
        context.session = hooks["session_pre_process"](context).session_state
    request = hooks["pre_process"](context, Record(prompt=prompt, previous_messages=[]))
    answer = http.post(request.url, headers=request.headers, json=request.json_body)
    raw = Record(status_code=answer.status_code, headers=dict(answer.headers), text=answer.text, json_body=None)
    return hooks["post_process"](context, raw).output


def main():
    assert sys.version_info[:2] == (3, 12), sys.version
    assert not any(map(importlib.util.find_spec, ("probes", "django")))
    adapter, prompts = json.load(sys.stdin)
    code = compile(base64.b64decode(adapter["script_b64"]), "adapter.py", "exec")
    keys, results = {"VAR": {}, "SECRET": {}}, {}
    for variable in adapter["variables"]:
        keys[variable["type"]][variable["key"]] = variable["value"]
    with httpx.Client(trust_env=False) as http:
        for prompt in prompts:
            try:
                results[prompt] = ("output", turn(code, keys, prompt, http))
            except Signal as raised:
                results[prompt] = raised.args
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    main()
