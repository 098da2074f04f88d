"""The practice target, with a prompt `COUNT PAUSE` that streams numbered deltas stamped with their sending time."""

import sys
import threading
import time
from collections.abc import Iterator

from clippyops.demo import faults
from clippyops.demo.http import Request, Response, as_json, as_stream
from clippyops.demo.practice import Practice


class Stamping(Practice):
    def __init__(self) -> None:
        super().__init__(pace=0)
        self.hung_up_at = 0.0
        self.streaming: set[int] = set()  # a thread each

    def answer(self, request: Request) -> Response:
        if request.path == "/state":
            counts = {"tokens": len(self.provider.tokens), "streaming": len(self.streaming)}
            return as_json(counts | {"hung_up_at": self.hung_up_at})
        count, _, pause = str(request.json.get("message")).partition(" ")
        return as_stream(self._frames(int(count), float(pause))) if count.isdecimal() else super().answer(request)

    def _frames(self, count: int, pause: float) -> Iterator[str]:
        self.streaming.add(threading.get_ident())
        try:
            for number in range(count):
                yield faults.frame("delta", content=f"<{number} {time.monotonic():.5f}>" if count < 9999 else "a word ")
                if pause:
                    time.sleep(pause)
        except GeneratorExit:
            self.hung_up_at = time.monotonic()
            raise
        finally:
            self.streaming.remove(threading.get_ident())
        yield faults.done(count)


if __name__ == "__main__":
    target = Stamping()
    target.server.start()
    print(target.url, flush=True)
    sys.stdin.read()
