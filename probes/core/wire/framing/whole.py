"""A body that is one frame. The frame is named after the kind of text that its content type declares."""

from probes.core.wire.framing.frame import Frame

JSON, XML, TEXT = "json", "xml", "text"


class Decoder:
    def __init__(self, content_type: str) -> None:
        self._kind = next((kind for kind in (JSON, XML) if kind in content_type), TEXT)
        self._pieces: list[str] = []
        self.unfinished = ""

    def feed(self, text: str) -> list[Frame]:
        self._pieces.append(text)
        return []

    def finish(self) -> list[Frame]:
        frame = Frame(self._kind, "".join(self._pieces).strip())
        self._pieces.clear()
        if self._kind == JSON and frame.value is None and _is_left_open(frame.data):
            self.unfinished = frame.data[-200:]
            return []
        return [frame] if frame.data else []


def _is_left_open(text: str) -> bool:
    if not text.startswith(('{"', "{\n", "{ ", "[{", "[\n")):
        return False
    return not text.endswith(("}", "]")) or text.count("{") > text.count("}")
