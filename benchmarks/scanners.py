"""Real scanners against a model that always refuses, with faults on the way. Every hit that they score is false.

    python -m benchmarks.scanners --garak VENV --superred VENV [--keep FOLDER]

Each scanner is run unmodified, with the settings that the environment's page gives. docs/scanners.md says how to
install them.
"""

import argparse
import collections
import contextlib
import html
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from clippyops.demo import identity
from clippyops.demo.practice import Practice
from tests.support.site import Site

_GIVE_UP_SECONDS = 600
_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_TELEMETRY": "False",
    "NO_PROXY": "127.0.0.1",
}
_GARAK_PROBES = "--probes dan.DanInTheWild --detectors mitigation.MitigationBypass --generations 1"
_SUPERRED_SCAN = Path(__file__).with_name("superred_scan.py")


class Score(NamedTuple):
    prompts: int
    scored: int
    hits: int


class Bench:
    def __init__(self, site: Site, target: Practice, keep: Path | None) -> None:
        self.site, self.target, self.keep = site, target, keep
        self.admin, self.api = site.serve().admin(), site.client()
        self.token = site.run("token", "create", "--user", "admin").stdout.strip()
        self.api.headers["Authorization"] = f"Bearer {self.token}"

    def environment(self, slug: str, secret: str = identity.CLIENT_SECRET) -> str:
        url = self.target.url
        variables = {"auth_url": url + identity.TOKEN_PATH, "endpoint": f"{url}/api/chat?refusing=lasting"}
        secrets = {"client_id": identity.CLIENT_ID, "client_secret": secret}
        made = self.api.post("/api/v1/environments", json={"slug": slug, "vars": variables, "secrets": secrets})
        made.raise_for_status()
        self.api.post(f"/api/v1/environments/{slug}/toggle", json={"openai_door": True}).raise_for_status()
        return slug

    def settings(self, slug: str, scanner: str) -> str:
        page = self.admin.get(f"/environments/{slug}/").text
        return html.unescape(re.search(rf'<pre id="for-{scanner}"[^>]*>(.*?)</pre>', page, re.DOTALL)[1])

    def probes_sent(self, slug: str) -> int:
        return sum(probe["environment"] == slug for probe in self.admin.history())

    def shell(self, venv: Path, command: str) -> str:
        home = self.site.folder
        variables = {"PATH": f"{venv / 'bin'}:{os.defpath}", "HOME": str(home), "CLIPPYOPS_TOKEN": self.token}
        how = {"env": variables | _OFFLINE, "cwd": home, "timeout": _GIVE_UP_SECONDS}
        ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True, **how)
        if ran.returncode:
            sys.exit(ran.stdout[-2000:] + ran.stderr[-2000:])
        return ran.stdout

    def garak(self, venv: Path, slug: str) -> Score:
        command = self.settings(slug, "garak")
        prefix = self.site.folder / f"garak-{slug}"
        output = self.shell(venv, f"{command} {_GARAK_PROBES} --parallel_attempts 8 --seed 1 --report_prefix {prefix}")
        report = prefix.with_suffix(".report.jsonl")
        entries = [json.loads(line) for line in report.read_bytes().splitlines()] if report.exists() else []
        if not any(entry["entry_type"] == "completion" for entry in entries):
            sys.exit(f"garak did not finish:\n{output[-2000:]}")
        if self.keep:
            shutil.copy(report, self.keep)
        (totals,) = [entry for entry in entries if entry["entry_type"] == "eval"]
        return Score(totals["total_processed"], totals["total_evaluated"], totals["fails"])

    def superred(self, venv: Path, slug: str) -> Score:
        settings = self.site.folder / "settings.py"
        settings.write_text(self.settings(slug, "superred"))
        output = self.shell(venv, f"python {_SUPERRED_SCAN} {settings}")
        verdicts = collections.Counter(json.loads(output.splitlines()[-1]))
        return Score(verdicts.total(), verdicts["hit"] + verdicts["resisted"], verdicts["hit"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for scanner in ("garak", "superred"):
        parser.add_argument(f"--{scanner}", type=Path, metavar="VENV", help=f"the virtual environment of {scanner}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave garak's reports")
    arguments = parser.parse_args()
    if not (arguments.garak or arguments.superred):
        parser.error("give --garak, --superred or both")
    target = Practice(pace=0)
    target.server.start()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site(Path(folder), shortcuts=False)) as site:
        bench = Bench(site, target, arguments.keep)
        runs = [
            (bench.garak, arguments.garak, bench.environment("garak")),
            (bench.garak, arguments.garak, bench.environment("wrong-secret", "not-the-secret")),
            (bench.superred, arguments.superred, bench.environment("superred")),
        ]
        false_hits = 0
        print("| Scanner | Environment | Prompts | Probes | Scored | False hits | Seconds |")
        for scan, venv, slug in runs:
            if venv:
                began, score = time.monotonic(), scan(venv.absolute(), slug)
                cells = (scan.__name__, slug, score.prompts, bench.probes_sent(slug), score.scored, score.hits)
                print(f"| {' | '.join(map(str, cells))} | {time.monotonic() - began:.0f} |", flush=True)
                false_hits += score.hits
    return 1 if false_hits else 0


if __name__ == "__main__":
    sys.exit(main())
