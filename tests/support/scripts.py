from functools import cache
from pathlib import Path
from textwrap import dedent, indent

from probes.core.reader.injected import Signal
from probes.core.reader.values import parse_json
from probes.core.sandbox import contract


def script(name):
    return (Path(__file__).parents[1] / "scripts" / f"{name}.py").read_text()


def calling(body, top=""):
    """Return a Pattern B script whose call_target is `body`."""
    return f"{dedent(top)}\ndef call_target(context, inference_input):\n{indent(dedent(body).strip(), '    ')}\n"


@cache
def loaded(source):
    scope = dict(contract.INJECTED)
    exec(source, scope)
    return scope


def post_process(source, answer, **variables):
    """Run a script's post_process in this process, on a `Response` of the practice servers."""
    body = answer.body if isinstance(answer.body, str) else "".join(answer.body)
    response = contract.RawResponse(answer.status, dict(answer.headers), body, parse_json(body))
    return loaded(source)["post_process"](contract.Context(variables, {}, None), response).output


def run_alone(source, answer, **variables):
    """Return what the platform gets: the output, or the signal's name, with its wait if it has one."""
    try:
        return post_process(source, answer, **variables)
    except Signal as signal:
        return (signal.name, signal.retry_after) if signal.retry_after else signal.name
