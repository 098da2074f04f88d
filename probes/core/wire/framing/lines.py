"""One frame a line: JSON lines, or lines of `code:JSON`, whose code becomes the frame's name."""

import json
import re

from probes.core.wire.framing.frame import UNNAMED, Frame

CODE = re.compile(r'([0-9a-k]):(?=["{\[])')
_SPACE = re.compile(r"[\s\x1e]*")
_JSON = json.JSONDecoder()


class Decoder:
    def __init__(self) -> None:
        self._line: list[str] = []

    def feed(self, text: str) -> list[Frame]:
        *lines, rest = text.split("\n")  # not splitlines(), which also splits on U+2028
        if lines:
            lines[0] = self.unfinished + lines[0]
            self._line.clear()
        self._line.append(rest)
        frames = []
        for line in lines:
            whole, broken = split(line)
            frames += whole
            if broken:
                frames.append(Frame(UNNAMED, broken))
        return frames

    def finish(self) -> list[Frame]:
        whole, broken = split(self.unfinished)
        self._line = [broken]
        return whole

    @property
    def unfinished(self) -> str:
        return "".join(self._line)


def split(line: str) -> tuple[list[Frame], str]:
    """Return the JSON values that stand one after another in `line`, and what is left that is not one."""
    line = line.strip()
    code = CODE.match(line)
    name, start = (code[1], code.end()) if code else (UNNAMED, 0)
    frames = []
    while start < len(line):
        try:
            _, end = _JSON.raw_decode(line, start)
        except (ValueError, RecursionError):
            break
        frames.append(Frame(name, line[start:end]))
        space = _SPACE.match(line, end)
        start = space.end() if space else end
    return frames, line[start:] if frames else line
