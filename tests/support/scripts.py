from pathlib import Path
from textwrap import dedent, indent


def script(name):
    return (Path(__file__).parents[1] / "scripts" / f"{name}.py").read_text()


def calling(body, top=""):
    """Return a Pattern B script whose call_target is `body`."""
    return f"{dedent(top)}\ndef call_target(context, inference_input):\n{indent(dedent(body).strip(), '    ')}\n"
