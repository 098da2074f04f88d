"""Telling which scanner wrote a file. A new scanner is a module beside this one, and a row here."""

import codecs
import io
from typing import IO

from probes.core.config import limits
from probes.core.errors import Invalid
from probes.scans.results import garak, inspect_log, promptfoo, pyrit
from probes.scans.results.replies import Source

FILE_BYTES = 500 * limits.MB
_START_BYTES = 256 * limits.KB

_READERS = {  # by what recognises the start of their file
    pyrit.recognises: pyrit.read,
    inspect_log.recognises_archive: inspect_log.read_archive,
    inspect_log.recognises_json: inspect_log.read_json,
    promptfoo.recognises_rows: promptfoo.read_rows,
    garak.recognises: garak.read,
    promptfoo.recognises: promptfoo.read,
}
_EXPECTED = "Give garak's *.report.jsonl, promptfoo's results as JSON or JSON Lines, pyrit.db, or Inspect's log."
_OTHER_FILES = {
    (b"\x1f\x8b",): "The file is compressed. Unpack it first.",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "The file is UTF-16 text. Save it as UTF-8.",
    (b"<",): "The file is a web page or XML.",
}


def read(file: IO[bytes], *, correct: inspect_log.Correct | None = None) -> Source:
    """Return the scan in a file, or raise `Invalid`. The file must be seekable, and stay open during the check."""
    if file.seek(0, io.SEEK_END) > FILE_BYTES:
        raise Invalid(f"The file is over the limit of {FILE_BYTES // limits.MB} MB.")
    file.seek(0)
    start = file.read(_START_BYTES)
    file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
    if not (start := start.removeprefix(codecs.BOM_UTF8).lstrip()):
        raise Invalid(f"The file is empty. {_EXPECTED}")
    for signatures, problem in _OTHER_FILES.items():
        if start.startswith(signatures):
            raise Invalid(f"{problem} {_EXPECTED}")
    for recognises, reader in _READERS.items():
        if recognises(start):
            return inspect_log.scored(reader(file), correct)
    raise Invalid(f"The file is not a scanner's results. {_EXPECTED}")
