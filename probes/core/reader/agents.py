"""What the dialects of agents and chat pages share."""

import re
from collections.abc import Collection

from probes.core.reader.reading import Reading
from probes.core.reader.values import LF, one_of, paired


class Messages:
    """The messages of an agent's turn, by their ids. They make one text, with a blank line between them."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {}

    def extend(self, reading: Reading, key: str, piece: str) -> None:
        if not piece:
            return
        is_last = key == next(reversed(self._pieces), None)
        self._pieces.setdefault(key, []).append(piece)
        if is_last:
            reading.add_text(piece)
        else:
            self._write(reading)

    def set(self, reading: Reading, key: str, text: str) -> None:
        """For a whole message, whether or not its pieces came. If it differs from them, the user saw both."""
        so_far = self.text_of(key)
        if text.startswith(so_far):
            self.extend(reading, key, text[len(so_far) :])
        elif text.strip() not in so_far:
            self.extend(reading, key, LF + LF + text)

    def text_of(self, key: str) -> str:
        return paired("".join(self._pieces.get(key, ())))

    def keep_only(self, reading: Reading, keys: Collection[str]) -> None:
        if self._pieces.keys() - keys:
            self._pieces = {key: pieces for key, pieces in self._pieces.items() if key in keys}
            self._write(reading)

    def _write(self, reading: Reading) -> None:
        reading.add_whole_text(paired((LF + LF).join(map("".join, self._pieces.values()))))


def read_step(title: str, content: str, key: object, reading: Reading) -> None:
    """For a page that folds an agent's steps away. Only the title tells a tool call from a thought."""
    if tool := re.search("(?i)(?:used|using|called|calling) tool(?::| )(.+)", title):
        reading.add_tool_call(tool[1].strip(" `*'."), content, key)
    else:
        reading.reasoned = True


def passed_on(message: str) -> dict[str, str]:
    """Return an app's exception as an error. OpenAI's and Anthropic's clients begin theirs with the model's status."""
    status = re.search(f"Error code: ({one_of('0-9')}{{3}})", message)
    return {"message": message} | ({"code": f"upstream_{status[1]}"} if status else {})
