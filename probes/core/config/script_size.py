"""How large a script may be. What ClippyOps adds to one, its reader and its guard, does not count."""

from typing import IO

from probes.core.config import configfile, limits
from probes.core.errors import Invalid
from probes.core.scripts import guard

OVER_THE_LIMIT = f"over the limit of {limits.SCRIPT_BYTES // limits.KB} KB"
_WHOLE_BYTES = limits.SCRIPT_BYTES + 128 * limits.KB  # with room for a reader and a guard


def fits(source: str) -> bool:
    return _bytes(source) <= _WHOLE_BYTES and _bytes(guard.own_part(source).rstrip("\r\n")) <= limits.SCRIPT_BYTES


def read_script(file: IO[bytes]) -> str:
    data = file.read(_WHOLE_BYTES + 1)
    if len(data) > _WHOLE_BYTES or not fits(source := configfile.decode(data, _WHOLE_BYTES)):
        raise Invalid(f"The file is {OVER_THE_LIMIT}.")
    return source


def _bytes(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
