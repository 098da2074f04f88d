"""The loop in which each server process looks after long work."""

import logging
import threading
import time

from django.db import Error, connection

from clippyops import served
from probes.runs import long_work
from probes.watch import scheduler
from probes.watch.alerts import delivering
from probes.watch.notices import rounds

log = logging.getLogger(__name__)
# Work starts when it is submitted, or when other work ends. The loop finds what another process left.
_PAUSE_SECONDS = 5
_ALERT_PAUSE_SECONDS = 1


def start() -> None:
    threading.Thread(target=_run_schedules, name="schedules", daemon=True).start()
    threading.Thread(target=_look_after_work, name="background", daemon=True).start()
    threading.Thread(target=_deliver_alerts, name="alerts", daemon=True).start()
    # Drift has a thread of its own, since the platform can be slow to answer.
    for jobs in ((rounds.SCANS, rounds.EXPIRIES), (rounds.DRIFT,)):
        threading.Thread(target=_do_rounds, args=jobs, name="notices", daemon=True).start()


def _do_rounds(*jobs: rounds.Job) -> None:
    while True:
        for job in jobs:
            try:
                rounds.run_if_due(job)
            except Exception:  # nothing would start this thread again
                log.exception("The round that looks at %s failed, and will be tried again", job.name)
        connection.close()
        time.sleep(_PAUSE_SECONDS)


def _run_schedules() -> None:
    next_look = 0.0
    while True:
        try:
            if time.monotonic() >= next_look:
                scheduler.look_around()
                next_look = time.monotonic() + _PAUSE_SECONDS
            scheduler.start_due()
        except (Error, RuntimeError) as error:
            log.error("Schedules could not be looked after, and will be tried again: %s", error)
            connection.close()
            time.sleep(_PAUSE_SECONDS)
        connection.close_if_unusable_or_obsolete()
        time.sleep(1)


def _look_after_work() -> None:
    while True:
        try:
            long_work.end_abandoned()
            long_work.start_waiting()
        except Error as error:
            log.error("Long work could not be looked after, and will be tried again: %s", error)
        connection.close()
        time.sleep(_PAUSE_SECONDS)


def _deliver_alerts() -> None:
    while True:
        try:
            delivering.start_due(served.base_url())
        except (Error, RuntimeError) as error:  # the second when there is no room for another thread
            log.error("Alerts could not be looked after, and will be tried again: %s", error)
            connection.close()
            time.sleep(_PAUSE_SECONDS)
        connection.close_if_unusable_or_obsolete()
        time.sleep(_ALERT_PAUSE_SECONDS)
