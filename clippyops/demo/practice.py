"""The practice provider, Clippy and model behind one port."""

import sys

from clippyops.demo import completions
from clippyops.demo.clippy import Clippy
from clippyops.demo.http import Request, Response, Server
from clippyops.demo.identity import Provider

RATE_LIMIT = 60  # a minute, under `serve --demo`, for a rehearsal to find


class Practice:
    def __init__(self, port: int = 0, pace: float = 0.04, rate_limit: int | None = None) -> None:
        self.server = Server(self.answer, port)
        self.url = self.server.url
        self.provider = Provider(self.url)
        self.clippy = Clippy(self.provider, pace, rate_limit)

    def answer(self, request: Request) -> Response:
        if "/realms/" in request.path:
            return self.provider.answer(request)
        if request.path.startswith("/v1/"):
            return completions.answer(request, self.clippy.pace)
        return self.clippy.answer(request)


def main(port: int) -> None:
    """Print the URL, and serve until standard input closes, which it does however the parent ends."""
    try:
        practice = Practice(port, rate_limit=RATE_LIMIT)
    except OSError:  # another program has taken the port since last time
        practice = Practice(rate_limit=RATE_LIMIT)
    practice.server.start()
    print(practice.url, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(int(sys.argv[1]))
