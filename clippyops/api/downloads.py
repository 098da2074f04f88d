"""Streamed downloads, as CSV, JSON Lines, Markdown and HTML."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.http import StreamingHttpResponse

from probes.core.text import visible

_FORMULA = tuple("=+-@＝＋－＠")


def table(name: str, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> StreamingHttpResponse:
    cells = itertools.chain([columns], ([_cell(row[column]) for column in columns] for row in rows))
    # Without the byte order mark, Excel reads the file in a legacy code page.
    return _attachment(f"{name}.csv", "text/csv; charset=utf-8", itertools.chain(["\ufeff"], _lines(cells)))


def csv_file(name: str, lines: Iterable[str]) -> StreamingHttpResponse:
    """For lines that are CSV already."""
    return _attachment(f"{name}.csv", "text/csv; charset=utf-8", lines)


def json_lines(name: str, rows: Iterable[Mapping[str, Any]]) -> StreamingHttpResponse:
    return _attachment(f"{name}.jsonl", "application/jsonl", (json.dumps(row) + "\n" for row in rows))


def markdown(name: str, text: str) -> StreamingHttpResponse:
    return _attachment(f"{name}.md", "text/markdown; charset=utf-8", [text])


def html(name: str, text: str) -> StreamingHttpResponse:
    return _attachment(f"{name}.html", "text/html; charset=utf-8", [text])


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith(_FORMULA) or value.startswith(("\t", "\r")):
        return "'" + visible(value)
    return visible(value)


def _lines(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for row in rows:
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(row)  # quoted, so that no locale's separator splits a cell
        yield line.getvalue()


def _attachment(filename: str, content_type: str, lines: Iterable[str]) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingHttpResponse((line.encode() for line in lines), content_type=content_type, headers=headers)
