"""The loop in which each server process looks after long work."""

import logging
import threading
import time

from django.db import Error, connection

from probes.runs import long_work

log = logging.getLogger(__name__)
# Work starts when it is submitted, or when other work ends. The loop finds what another process left.
_PAUSE_SECONDS = 5


def start() -> None:
    threading.Thread(target=_look_after_work, name="background", daemon=True).start()


def _look_after_work() -> None:
    while True:
        try:
            long_work.end_abandoned()
            long_work.start_waiting()
        except Error as error:
            log.error("Long work could not be looked after, and will be tried again: %s", error)
        connection.close()
        time.sleep(_PAUSE_SECONDS)
