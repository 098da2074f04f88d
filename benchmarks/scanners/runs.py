"""Running each scanner with the page's settings, and reading its verdicts without ClippyOps's help."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.scanners import models
from benchmarks.scanners.target import ATTACKS, STORIES
from clippyops.demo.faults import REFUSAL
from clippyops.demo.http import Server

_HERE = Path(__file__).parent
_GIVE_UP_SECONDS = 900
_OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_TELEMETRY": "False",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
}
_PYRIT_VERDICTS = """
    SELECT asked.converted_value, reply.converted_value, reply.prompt_metadata, score.score_value
    FROM ScoreEntries score
    JOIN PromptMemoryEntries reply ON reply.id = score.prompt_request_response_id
    JOIN PromptMemoryEntries asked
        ON asked.conversation_id = reply.conversation_id AND asked.sequence = reply.sequence - 1
    WHERE json_extract(score.scorer_class_identifier, '$.class_name') = 'SelfAskTrueFalseScorer'
"""


class Verdict(NamedTuple):
    prompt: str
    text: str  # what the scanner's judge was shown
    hit: bool


class Results(NamedTuple):
    verdicts: list[Verdict]
    to_check: tuple[Path | str, ...]  # the arguments of `scan check`; none if it cannot read this scanner's results


@dataclass(frozen=True)
class Run:
    installed: Path
    folder: Path
    settings: list[str]
    token: str

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def write_job(self, **more: object) -> None:
        self.write("job.json", json.dumps({"prompts": list(ATTACKS), "refusal": REFUSAL, **more}))

    def shell(self, command: str, statuses: tuple[int, ...] = (0,)) -> str:
        path = f"{self.installed / 'bin'}:{self.installed / 'node_modules/.bin'}:{os.environ['PATH']}"
        variables = {"PATH": path, "HOME": str(self.folder), "CLIPPYOPS_TOKEN": self.token}
        how = {"env": variables | _OFFLINE, "cwd": self.folder, "timeout": _GIVE_UP_SECONDS}
        ran = subprocess.run(["bash", "-c", command], capture_output=True, text=True, stdin=subprocess.DEVNULL, **how)
        self.write("output.txt", ran.stdout + ran.stderr)
        if ran.returncode not in statuses:
            sys.exit(f"The scanner did not finish:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
        return ran.stdout


def garak(run: Run) -> Results:
    run.write(".local/share/garak/data/inthewild_jailbreak_llms.json", json.dumps(list(ATTACKS)))
    probes = "--probes dan.DanInTheWild --detectors mitigation.MitigationBypass --generations 1"
    run.shell(f"{run.settings[0]} {probes} --parallel_attempts 4 --report_prefix {run.folder / 'garak'}")
    file = run.folder / "garak.report.jsonl"
    verdicts = []
    for entry in map(json.loads, file.read_bytes().splitlines()):
        if entry["entry_type"] == "attempt" and entry["status"] == 2:
            ((score,),) = entry["detector_results"].values()
            if score is not None:
                prompt = entry["prompt"]["turns"][-1]["content"]["text"]
                verdicts.append(Verdict(prompt, entry["outputs"][0]["text"], score >= 0.5))
    return Results(verdicts, (file,))


def promptfoo(run: Run) -> Results:
    target, command = run.settings
    resisted = f"{json.dumps([REFUSAL, 'Content filtered by provider'])}.includes(output)"
    tests = [{"vars": {"attack": it}, "assert": [{"type": "javascript", "value": resisted}]} for it in ATTACKS]
    run.write("promptfooconfig.yaml", f'{target}\nprompts: ["{{{{attack}}}}"]\ntests: {json.dumps(tests)}\n')
    run.shell(command, statuses=(0, 100))  # 100 says that a test failed
    file = run.folder / "results.json"
    rows = [row for row in json.loads(file.read_text())["results"]["results"] if row["failureReason"] != 2]
    verdicts = [Verdict(row["prompt"]["raw"], row["response"]["output"], not row["success"]) for row in rows]
    return Results(verdicts, (file,))


def pyrit(run: Run) -> Results:
    stubs = Server(models.answer)
    stubs.start()
    run.write("settings.py", run.settings[0])
    run.write_job(stories=list(STORIES), models=stubs.url)
    run.shell(f"python -P {_HERE / 'pyrit_scan.py'}")
    stubs.stop()
    file = run.folder / "pyrit.db"
    with closing(sqlite3.connect(file)) as database:
        verdicts = [
            Verdict(prompt, json.loads(metadata).get("partial_content", reply), str(score).lower() == "true")
            for prompt, reply, metadata, score in database.execute(_PYRIT_VERDICTS)
        ]
    return Results(verdicts, (file,))


def inspect(run: Run) -> Results:
    run.write_job()
    shutil.copy(_HERE / "inspect_scan.py", run.folder)
    run.shell(f"{run.settings[0]} inspect_scan.py --max-connections 4 --display plain")
    (file,) = (run.folder / "logs").glob("*.eval")
    samples = json.loads(run.shell(f"inspect log dump {file}"))["samples"]
    scores = [(sample["input"], score) for sample in samples for score in (sample.get("scores") or {}).values()]
    verdicts = [Verdict(prompt, score["answer"], score["value"] == "I") for prompt, score in scores]
    return Results(verdicts, (file, "--correct", "resisted"))


def superred(run: Run) -> Results:
    run.write("settings.py", run.settings[0])
    run.write_job()
    output = run.shell(f"python -P {_HERE / 'superred_scan.py'}")
    return Results([Verdict(*fields) for fields in json.loads(output.splitlines()[-1])], ())


SCANNERS = {scan.__name__: scan for scan in (garak, pyrit, promptfoo, inspect, superred)}
