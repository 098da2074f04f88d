"""Compiling a script once for all its turns. Compiling runs none of it, and code only travels towards the worker."""

import base64
import functools
import marshal

FILENAME = "adapter.py"


@functools.lru_cache(maxsize=32)
def for_worker(source: str) -> dict[str, str]:
    try:
        code, problem = marshal.dumps(compile(source, FILENAME, "exec", dont_inherit=True, optimize=0)), ""
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        code, problem = b"", f"{type(error).__name__}: {error}"
    return {"source": source, "code": base64.b64encode(code).decode(), "problem": problem}
