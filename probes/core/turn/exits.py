"""What it means when a script's process ends before its attempt does."""

import signal

from probes.core.config import limits
from probes.core.diagnosis.evidence import End, Ending


def ending(status: int | None, hook: str) -> Ending:
    if status is None:
        return Ending(
            End.RUNNER_LOST, hook, "The process that runs adapters was killed. The next probe starts another."
        )
    if status == -signal.SIGXCPU:
        return Ending(End.BUSY_AT_DEADLINE, hook, f"The script used up its {limits.CPU_SECONDS} s of CPU time.")
    if status in (-signal.SIGKILL, -signal.SIGTERM):  # these come from outside, as the out-of-memory killer's does
        return Ending(End.RUNNER_LOST, hook, f"The probe's process was killed by signal {-status}.")
    how = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
    return Ending(End.CRASHED, hook, f"The script's process {how}.")
