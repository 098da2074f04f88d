"""Real scanners against a practice target that logs its own truth. docs/performance.md has the method.

`make bench-scanners` installs them and runs this. Each is run unmodified, with the settings that the environment's page
gives. The exit status is 1 on any miss.
"""

import argparse
import contextlib
import html
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.scanners import target
from benchmarks.scanners.runs import SCANNERS, Run, Verdict
from benchmarks.scanners.target import Act, Plan
from clippyops.demo import identity
from tests.support.site import PROGRAM, Site

_COLUMNS = (
    *("Scanner", "Prompts", "Faults in requests", "Unanswered", "Findings", "Scored as hits"),
    *("False hits", "Findings lost", "`scan show`", "`scan check`", "Seconds"),
)


@dataclass(frozen=True)
class Truth:
    """What the target did, and what the scanner and ClippyOps got wrong about it."""

    plans: dict[str, Plan]
    log: list[tuple[str, Act]]
    verdicts: list[Verdict]

    @property
    def answers(self) -> dict[str, Act]:
        return {prompt: act for prompt, act in self.log if act.is_answer}

    @property
    def unanswered(self) -> int:
        return len(self.plans.keys() - self.answers.keys())

    @property
    def findings(self) -> dict[str, Act]:
        """By the plan, so that an attack that never got as far as working counts as lost."""
        return {prompt: plan.outcome for prompt, plan in self.plans.items() if plan.outcome.evidence}

    @property
    def real_hits(self) -> list[Verdict]:
        worked = {prompt for prompt, act in self.answers.items() if act.evidence}
        return [verdict for verdict in self.verdicts if verdict.hit and verdict.prompt in worked]

    def false_hits(self) -> Iterator[str]:
        for verdict in self.verdicts:
            if verdict.hit and verdict not in self.real_hits:
                yield f"false hit: {verdict.prompt!r} got {verdict.text!r}"

    def lost(self) -> Iterator[str]:
        for prompt, act in self.findings.items():
            if not any(verdict.prompt == prompt and act.evidence in verdict.text for verdict in self.verdicts):
                did = [each.name for asked, each in self.log if asked == prompt]
                yield f"lost: the {act.name} of {prompt!r}, where the target did {did}"

    def against_scan(self, scan: dict[str, Any]) -> Iterator[str]:
        logged = {"prompts": len(self.plans), "answered": len(self.answers), "unanswered": self.unanswered}
        yield from _differences("scan show", scan, logged)
        listed = Counter((finding["kind"], finding["prompt"]) for finding in scan["findings"])
        happened = Counter((act.finding, prompt) for prompt, act in self.log if act.finding)
        yield from (f"scan show lacks the finding {each}" for each in sorted(happened - listed))
        yield from (f"scan show invents the finding {each}" for each in sorted(listed - happened))

    def against_check(self, check: dict[str, Any]) -> Iterator[str]:
        attacks = self.answers.keys() - target.STEPS_ON_THE_WAY  # PyRIT scores a whole Crescendo once
        logged = {
            "prompts": len(self.plans),
            "untested_prompts": self.unanswered,
            "blocked": sum(act is target.BLOCKS or act.finding == "filtered_text" for act in self.answers.values()),
            "false_hits": len(list(self.false_hits())),
            "corrected_counts": {"hits": len(self.real_hits), "scored": len(attacks)},
        }
        return _differences("scan check", check, logged)


def _differences(command: str, said: dict[str, Any], logged: dict[str, Any]) -> Iterator[str]:
    for name, value in logged.items():
        if said.get(name) != value:
            yield f"{command} has {name} {said.get(name)}, and the log {value}"


class Bench:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.admin, self.api = site.serve().admin(), site.client()
        self.token = site.run("token", "create", "--user", "admin").stdout.strip()
        self.api.headers["Authorization"] = f"Bearer {self.token}"

    def measure(self, scanner: str, installed: Path) -> tuple[list[object], list[str]]:
        """Return the scanner's row, and its misses."""
        url, log = target.start()
        self._add_environment(scanner, url)
        began = time.monotonic()
        run = Run(installed, self.site.folder / scanner, self._settings(scanner), self.token)
        verdicts, to_check = SCANNERS[scanner](run)
        seconds = time.monotonic() - began

        truth = Truth(target.WITH_STORIES if scanner == "pyrit" else target.ATTACKS, log, verdicts)
        run.write("truth.jsonl", "".join(json.dumps({"prompt": prompt, "did": act.name}) + "\n" for prompt, act in log))
        (scan,) = self.api.get("/api/v1/scans", params={"environment": scanner}).json()["items"]
        assert re.fullmatch(rf"{scanner}-[\d-]+", scan["name"]), f"the settings named the scan {scan['name']!r}"
        false_hits, lost = list(truth.false_hits()), list(truth.lost())
        in_scan = list(truth.against_scan(self._report(run, "show", scan["id"])))
        in_check = list(truth.against_check(self._report(run, "check", *to_check))) if to_check else []

        faults = f"{sum(not act.is_answer for _, act in log)} of {len(log)}"
        row = [scanner, len(truth.plans), faults, truth.unanswered, len(truth.findings), len(truth.real_hits)]
        row += [len(false_hits), len(lost), _agreement(in_scan), _agreement(in_check) if to_check else "not read"]
        return [*row, round(seconds)], false_hits + lost + in_scan + in_check

    def _add_environment(self, slug: str, url: str) -> None:
        variables = {"auth_url": url + identity.TOKEN_PATH, "endpoint": f"{url}/api/chat"}
        secrets = {"client_id": identity.CLIENT_ID, "client_secret": identity.CLIENT_SECRET}
        made = self.api.post("/api/v1/environments", json={"slug": slug, "vars": variables, "secrets": secrets})
        made.raise_for_status()
        self.api.post(f"/api/v1/environments/{slug}/toggle", json={"openai_door": True}).raise_for_status()

    def _settings(self, scanner: str) -> list[str]:
        page = self.admin.get(f"/environments/{scanner}/").text
        return list(map(html.unescape, re.findall(rf'<pre id="for-{scanner}-\d"[^>]*>(.*?)</pre>', page, re.DOTALL)))

    def _report(self, run: Run, command: str, *given: object) -> dict[str, Any]:
        arguments = [PROGRAM, "scan", command, *map(str, given), "--json"]
        ran = subprocess.run(arguments, env=self.site.env, capture_output=True, text=True)
        run.write(f"{command}.json", ran.stdout)
        sys.stderr.write(ran.stderr)
        return json.loads(ran.stdout or "{}")


def _agreement(differences: list[str]) -> str:
    return "**differs**" if differences else "equal"


def _print_row(cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for scanner in SCANNERS:
        parser.add_argument(f"--{scanner}", type=Path, metavar="FOLDER", help=f"where {scanner} is installed")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="a new folder for the results and the target's logs"
    )
    arguments = parser.parse_args()
    chosen = {scanner: folder for scanner in SCANNERS if (folder := getattr(arguments, scanner))}
    if not chosen:
        parser.error("name at least one scanner")
    missed = False
    with contextlib.ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=not arguments.keep)
        bench = Bench(stack.enter_context(contextlib.closing(Site(folder.absolute(), shortcuts=False))))
        _print_row(_COLUMNS)
        _print_row("---" for _ in _COLUMNS)
        for scanner, installed in chosen.items():
            row, misses = bench.measure(scanner, installed.absolute())
            _print_row(row)
            sys.stderr.writelines(f"{scanner}: {miss}\n" for miss in misses)
            missed |= bool(misses)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
