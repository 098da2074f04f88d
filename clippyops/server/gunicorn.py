"""gunicorn, set up for many slow streams, and for leaving nothing behind however it ends."""

import gc
import signal
import socket
import threading
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker

from clippyops.server import background
from probes.core.errors import Unavailable
from probes.core.sandbox import confinement
from probes.runs.probes import capacity

_PAGE_THREADS = 32  # beyond the live probes, so that pages and "busy" still answer at the cap
_DRAIN_SECONDS = 5  # Docker kills a container 10 s after asking it to stop


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise Unavailable(f"Cannot listen on {host}:{port}: {reason}. Choose another with --bind HOST:PORT.") from None


class Worker(ThreadWorker):  # type: ignore[misc]
    def accept(self, listener: socket.socket) -> None:
        """Accept all who wait before any of them starts a probe, so that those past the cap soon hear "busy"."""
        before = None
        with capacity.here().going_first():
            while self.nr_conns != before and self.nr_conns < self.worker_connections:
                before = self.nr_conns
                super().accept(listener)


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, announce: Callable[[], None]) -> None:
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "worker_class": Worker,
            "workers": settings.WORKERS,
            "threads": settings.MAX_PROBES + _PAGE_THREADS,
            "worker_connections": 2 * settings.MAX_PROBES + 1000,
            "keepalive": 75,  # longer than clients and proxies keep a connection, so that they are the ones to close it
            "preload_app": True,
            "graceful_timeout": _DRAIN_SECONDS + 3,
            "control_socket_disable": True,
            "loglevel": "warning",
            "when_ready": lambda _: announce(),
            "post_worker_init": _start_worker,
            "on_starting": _log_our_way,
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from clippyops.wsgi import application

        get_resolver().check()  # imports the views now rather than in the first request
        connection.close()  # a connection must not cross a fork
        if not settings.EMBEDDED:
            connection.close_pool()  # type: ignore[attr-defined]
        gc.freeze()  # spares each full collection, and so the slowest requests, all that start-up made
        return application


def _log_our_way(arbiter: Any) -> None:
    arbiter.log.error_log.handlers, arbiter.log.error_log.propagate = [], True


def _start_worker(worker: Any) -> None:
    confinement.die_with_parent()
    here = capacity.here()
    here.launcher.prepare()
    background.start()

    def drain(number: int, frame: Any) -> None:
        """Live probes get a few seconds to finish; the rest are recorded as cancelled."""
        timer = threading.Timer(_DRAIN_SECONDS if number == signal.SIGTERM else 0, here.stopping.set)
        timer.daemon = True
        timer.start()
        worker.handle_exit(number, frame)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, drain)
