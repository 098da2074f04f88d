"""Where a script's REPLY says that the text is, read without running the script."""

import ast
from typing import Any

from probes.core.reader.place import Reply
from probes.core.scripts import tree

_KINDS = dict.fromkeys(("frame", "between", "join", "end_text", "label"), str) | {
    "keeps_space": bool,
    "skips_json": bool,
}


def find(module: ast.Module) -> Reply:
    """Return the keys that pick the text out. There are none if REPLY is computed, or leaves that to a dialect."""
    written = [value for name, value in tree.assignments(tree.own_nodes(module)) if name == "REPLY"]
    try:
        reply = _data(written[0]) if len(written) == 1 else None
    except (ValueError, TypeError, OverflowError, RecursionError):
        return {}
    if not isinstance(reply, dict) or not _is_place(reply.get("text")):
        return {}
    return {key: value for key, value in reply.items() if key == "text" or type(value) is _KINDS.get(key)}


def _is_place(text: Any) -> bool:
    return text in ("body", "data") or (isinstance(text, list) and all(map(_is_step, text)))


def _is_step(step: Any) -> bool:
    if isinstance(step, dict):
        return all(isinstance(name, str) and isinstance(value, str | bool) for name, value in step.items())
    return step is ... or isinstance(step, str | int)


def _data(node: ast.expr | None) -> Any:
    """A generated script spells a bracket or a line end with `chr`."""
    match node:
        case ast.Dict():
            return {_data(key): _data(value) for key, value in zip(node.keys, node.values, strict=True)}
        case ast.List():
            return [_data(item) for item in node.elts]
        case ast.BinOp(op=ast.Add()):
            return _data(node.left) + _data(node.right)
        case ast.Call(func=ast.Name(id="chr"), args=[code]):
            return chr(_data(code))
        case ast.Call(func=ast.Attribute(attr="join", value=between), args=[items]):
            return str(_data(between)).join(_data(items))
    return ast.literal_eval(node or "None")
