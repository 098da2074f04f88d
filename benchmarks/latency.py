"""One probe at a time."""

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator

from benchmarks.rig import Row, ms, started

_CURL_CHECK = """
TOKEN=$(curl -s {auth_url} -d grant_type=client_credentials -d client_id={client_id} \
  -d client_secret={client_secret} -d scope=clippy-api | jq -r .access_token)
curl -sfN -X POST {endpoint} -H "Authorization: Bearer $TOKEN" -H 'content-type: application/json' \
  -d '{{"conversationId": "00000000-0000-4000-8000-000000000000", "message": "8 0"}}'
"""


def _timed(command: list[str]) -> float:
    began = time.monotonic()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - began


def run() -> Iterator[Row]:
    with started() as rig:
        direct, through, whole, curl = [], [], [], []
        for _ in range(105):
            for times, send in ((direct, rig.direct), (through, rig.probe)):
                time.sleep(0.05)
                reading = asyncio.run(send("8 0"))
                times.append(reading.tokens[0][2] - reading.sent)
            whole.append(reading.ended - reading.sent)
            time.sleep(0.05)
            curl.append(_timed(["bash", "-ec", _CURL_CHECK.format(**rig.vars, **rig.secrets)]))
        for percentile, most in ((50, 25), (95, 40)):
            ours, theirs = ms(through[5:], percentile), ms(direct[5:], percentile)
            figures = f"{ours - theirs:.1f} ms more", f"direct client: {theirs:.1f} ms"
            yield Row(f"First token, p{percentile}", *figures, f"{most} ms more", ours - theirs <= most)
        yield Row(
            "Whole probe of a short reply",
            f"{ms(whole):.1f} ms",
            f"two curl commands: {ms(curl):.1f} ms",
            "faster",
            ms(whole) < ms(curl),
        )

        (config := rig.site.folder / "config.json").write_text(json.dumps({"vars": rig.vars, "secrets": rig.secrets}))
        commands = (
            [*rig.site.program, "probe", "--config", str(config), "8 0"],
            [sys.executable, "-c", "import httpx; httpx.Client()"],
        )
        cli, bare = map(ms, zip(*([_timed(command) for command in commands] for _ in range(15)), strict=True))
        yield Row(
            "`probe --config`, whole process",
            f"{cli:.0f} ms, {cli / bare:.2f} times",
            f"`httpx.Client()`: {bare:.0f} ms",
            "2 times",
            cli <= 2 * bare,
        )

        delays = []
        for _ in range(5):
            left = asyncio.run(rig.probe("999 0.02", stop_after=3)).ended
            time.sleep(1.5)
            delays.append(rig.state()["hung_up_at"] - left)
        yield Row(
            "Stop, until the target is hung up on",
            f"{1000 * max(delays):.0f} ms at worst",
            "",
            "1 s",
            0 < min(delays) <= max(delays) < 1,
        )
