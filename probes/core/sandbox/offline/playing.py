"""One attempt of a script against a tape."""

import os
import signal
from typing import Any, NoReturn

import httpx

from probes.core.config import limits
from probes.core.sandbox.channel import WorkerChannel
from probes.core.sandbox.hooks import Runtime
from probes.core.sandbox.offline import http_clients, network, websocket_clients
from probes.core.sandbox.offline.clock import Clock
from probes.core.sandbox.offline.player import Player
from probes.core.sandbox.offline.tape import Tape

_CPU_SECONDS = 2.0


def play(channel: WorkerChannel, client: httpx.Client, setup: dict[str, Any]) -> None:
    def end(kind: str, message: str) -> NoReturn:  # not by an exception, which the script could catch
        channel.emit("end", kind=kind, message=message)
        os._exit(0)

    network.cut_off()
    clock = Clock(lambda: end("waiting_at_deadline", f"It was still waiting after {limits.TURN_SECONDS:g} s."))
    player = Player(Tape.from_json(setup["tape"]), clock)
    clock.install()
    http_clients.install(player)
    websocket_clients.install(player)
    signal.signal(signal.SIGPROF, lambda *_: end("busy_at_deadline", "It went round in a loop that does not end."))
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS + setup["real_seconds"])
    ending = Runtime(channel, client, setup).attempt(setup["order"])
    channel.emit("end", **ending, longest_pause=clock.longest_pause)
