"""Playing tapes to a script, each in a fresh worker."""

import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from probes.core.diagnosis.evidence import End, Ending
from probes.core.sandbox import compiled
from probes.core.sandbox.launcher import Launcher, Worker, WorkerGone
from probes.core.sandbox.offline.tape import Tape
from probes.core.turn import exits
from probes.core.turn.attempts import Turn

_AT_ONCE = 6
_SECONDS = 20.0  # of real time, which a replay comes near only if it waits in a way that its clock cannot skip
_MOST_REAL_SECONDS = 5.0


@dataclass(frozen=True, repr=False)
class Replay:
    """Nothing in it is redacted yet."""

    ending: Ending
    longest_pause: float = 0
    states: tuple[Any, ...] = ()  # the auth data and the session that the script made, which may hold new credentials


def play(turn: Turn, source: str, tapes: Sequence[Tape], launcher: Launcher) -> list[Replay]:
    config, attempt = turn.config, turn.attempts[-1]
    order: dict[str, Any] = {"prompt": turn.ask.prompt, "previous": [], "auth": None, "session": None}
    setup = {
        **compiled.for_worker(source),
        "vars": dict(config.vars),
        "secrets": dict(config.secrets),
        "order": order | {"auth_only": False, "first_turn": True},
        "real_seconds": min(_MOST_REAL_SECONDS, (attempt.ended - attempt.started) / 1000),
    }
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(partial(_play_one, launcher, setup), tapes))


def _play_one(launcher: Launcher, setup: dict[str, Any], tape: Tape) -> Replay:
    worker = launcher.take()
    try:
        worker.kill_at(time.monotonic() + _SECONDS)
        worker.send(setup | {"tape": tape.as_json()})
        return _listen(worker)
    finally:
        worker.close()


def _listen(worker: Worker) -> Replay:
    hook, states = "", []
    try:
        while True:
            for report in map(json.loads, worker.receive()):
                if report["event"] == "hook":
                    hook = str(report["name"])
                elif report["event"] in ("auth", "session"):
                    states.append(report.get("data") or report.get("state"))
                elif report["event"] == "end":
                    return Replay(_ending(report, hook), float(report.get("longest_pause", 0)), tuple(states))
    except WorkerGone as gone:
        return Replay(exits.ending(gone.status, hook))
    except (ValueError, LookupError, TypeError, RecursionError):
        return Replay(Ending(End.CRASHED, hook, "The script wrote to the runtime's own channel."))


def _ending(report: dict[str, Any], hook: str) -> Ending:
    output, wait = report.get("output"), report.get("retry_after")
    return Ending(
        End(report["kind"]),
        hook,
        str(report.get("message", "")),
        None if output is None else str(output),
        None if wait is None else float(wait),
    )
