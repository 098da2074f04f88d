"""The overview with 3 watched environments and with 200, on both databases."""

import asyncio
import json
from collections.abc import Iterator

from benchmarks.history import inside
from benchmarks.rig import Rig, Row, ms, started
from tests.support.postgres import Postgres


def _measure(rig: Rig, total: int) -> tuple[float, int]:
    inside(rig, f"crowd.grow({total}); filling.settle()")
    times = [asyncio.run(rig.page("/")) for _ in range(35)]
    return ms(times[10:]), json.loads(inside(rig, "count_queries(['/'])"))[0]


def _on(name: str, postgres: str) -> Row:
    with started(postgres) as rig:
        (before, queries_before), (time, queries) = _measure(rig, 3), _measure(rig, 200)
    return Row(
        f"200 watched environments, {name}: overview",
        f"{time:.0f} ms, {queries} queries",
        f"3: {before:.0f} ms, {queries_before} queries",
        "100 ms, as many queries",
        time < 100 and queries == queries_before,
    )


def run() -> Iterator[Row]:
    yield _on("SQLite", "")
    with Postgres() as server:
        yield _on("PostgreSQL", server.url)
