"""The server's process, played by the test's own: it can be killed, and its time can be made to pass."""

import contextlib
import subprocess
import threading
import time
from datetime import datetime, timedelta

from django.db import connection
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from clippyops.server import background
from probes.core.turn.attempts import Turn
from probes.db import processes


class Killed(BaseException):
    pass


class Process:
    """Once killed it can store nothing more, whatever its `finally` blocks try, and its claims name a dead process."""

    def __init__(self, patch):
        self.ahead, self._running = timedelta(), None
        self._start()
        patch.setattr(processes, "this", lambda: processes._name_of(self._namesake.pid))
        self._stop_queries_when_dead(patch)
        self._set_clocks(patch)

    def kill(self):
        self.is_dead = True
        self._namesake.communicate()

    def close(self):
        if not self.is_dead:
            self.kill()
        self.is_dead = False

    @contextlib.contextmanager
    def restarted_if_killed(self):
        with contextlib.suppress(Killed):
            yield
        if self.is_dead:
            connection.close()
            self._start()

    def let_pass(self, **duration):
        self.ahead += timedelta(**duration)

    def run_out_of_time(self):
        """Bring the turn that is waiting to its time limit."""
        turn, worker = self._running
        turn._deadline = time.monotonic()
        worker.kill_at(turn._deadline)

    def run(self, *loops):
        """Do one round of these background loops, and wait for the checks and deliveries that they start."""
        for loop in loops:
            for task in background._THREADS[loop]:
                task.perform()
                for thread in threading.enumerate():
                    if thread.name in ("check", "alerts"):
                        thread.join()

    def _start(self):
        self._namesake, self.is_dead = subprocess.Popen(["cat"], stdin=subprocess.PIPE), False

    def _stop_queries_when_dead(self, patch):
        execute, report = CursorWrapper._execute_with_wrappers, threading.excepthook

        def execute_if_alive(*arguments, **options):
            if self.is_dead:
                raise Killed
            return execute(*arguments, **options)

        patch.setattr(CursorWrapper, "_execute_with_wrappers", execute_if_alive)
        patch.setattr(threading, "excepthook", lambda error: error.exc_type is Killed or report(error))

    def _set_clocks(self, patch):
        process, run = self, Turn._run

        class Calendar(type):
            def __instancecheck__(cls, value):
                return isinstance(value, datetime)

            def now(cls, tz):
                return datetime.now(tz) + process.ahead

        def run_in_view(turn, worker):
            self._running = turn, worker
            return run(turn, worker)

        patch.setattr(timezone, "datetime", Calendar("datetime", (), {}))
        patch.setattr(Turn, "_run", run_in_view)
