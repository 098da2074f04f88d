"""Pages over a long history, on both databases."""

import asyncio
import itertools
import json
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from benchmarks.rig import Rig, Row, ms, started
from tests.support.postgres import Postgres
from tests.support.site import ROOT

# Every combination of a common value, a rare one and one that no probe has, on the first page and far back.
_CHOICES = {
    "environment": ("", "dev", "prod"),
    "outcome": ("", "ok", "error", "blocked"),
    "status": ("", 200, 401, 418),
    "cause": ("", "scope_missing", "stream_cut", "timeout"),
    "before": ("", 900),
}
_FILTERS = [urlencode(dict(zip(_CHOICES, it, strict=True))) for it in itertools.product(*_CHOICES.values())]
_LAST_WEEK, _LONG_AGO = (datetime.now(UTC).date() - timedelta(days=days) for days in (7, 300))
_SINGLE_FILTERS = [
    *("user=admin", "user=engineer", "user=nobody", "kind=probe", "kind=validation", "kind=draft"),
    *("warning=any", "warning=stream_buffered", "warning=reply_masked", "episode=1"),
    "application=My+chatbot",
    *(f"since={_LAST_WEEK}", f"since={_LONG_AGO}&until={_LONG_AGO}", "since=2999-01-01", "until=2000-01-01"),
]
_PAGES = {
    "overview": ["/"],
    "history": ["/history/"],
    "slowest filter": [f"/history/?{query}" for query in _FILTERS],
    "person, kind, warning or a few days": [f"/history/?{query}" for query in _SINGLE_FILTERS],
    "troubleshooting": ["/troubleshooting/"],
}


def inside(rig: Rig, call: str) -> str:
    command = [*rig.site.program, "manage", "shell", "-v", "0", "-c", f"from benchmarks import filling; filling.{call}"]
    return subprocess.run(
        command, env=rig.site.env | {"PYTHONPATH": str(ROOT)}, check=True, capture_output=True, text=True
    ).stdout


def _fill(rig: Rig, total: int) -> None:
    inside(rig, f"fill({total}); filling.settle()")


def _slowest(rig: Rig, paths: list[str]) -> float:
    suspects = sorted(paths, key=lambda path: asyncio.run(rig.page(path)))[-10:]
    return max(ms([asyncio.run(rig.page(path)) for _ in range(7)]) for path in suspects)


def _measure(rig: Rig, total: int) -> dict[str, tuple[float, list[int]]]:
    _fill(rig, total)
    return {
        name: (_slowest(rig, paths), json.loads(inside(rig, f"count_queries({paths})")))
        for name, paths in _PAGES.items()
    }


def _on(name: str, postgres: str) -> Iterator[Row]:
    with started(postgres) as rig:
        few, absent = _measure(rig, 1_000), ["/history/?text=no+such+words"]
        short = _slowest(rig, absent)
        _fill(rig, 100_000)
        search = _slowest(rig, absent)
        for page, (time, queries) in _measure(rig, 1_000_000).items():
            before, queries_before = few[page]
            figures = (
                f"{time:.0f} ms, {max(queries)} queries",
                f"1,000 probes: {before:.0f} ms, {max(queries_before)} queries",
            )
            yield Row(
                f"1,000,000 probes, {name}: {page}",
                *figures,
                "100 ms, as many queries",
                time < 100 and queries == queries_before,
            )
        yield Row(
            f"100,000 probes, {name}: text search",
            f"{search:.0f} ms",
            f"1,000 probes: {short:.0f} ms",
            "1 s",
            search < 1000,
        )


def run() -> Iterator[Row]:
    yield from _on("SQLite", "")
    with Postgres() as server:
        yield from _on("PostgreSQL", server.url)
