"""Reading from the data plane. A scan takes thousands of requests, so one that is refused for now is waited out."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.conf import settings
from pydantic import ValidationError

from probes.exports.platform.account import Account
from probes.exports.platform.client import Patience, Platform, unexpected
from probes.runs.long_work import Progress
from probes.scans.platform.shapes import Shape

S = TypeVar("S", bound=Shape)
_MOST_PAGES = 10_000


class DataPlane:
    def __init__(self, account: Account, progress: Progress) -> None:
        self._progress = progress
        patience = Patience(tries=8, longest_wait=120, wait=progress.wait, repeats_unanswered=True)
        self._platform = Platform(account, {}, patience)

    def close(self) -> None:
        self._platform.close()

    def redacted(self, text: str) -> str:
        return self._platform.redactor.scrub(text)

    def one(self, shape: type[S], path: str) -> S:
        return _shaped(shape, self._read(path))

    def bare_list(self, shape: type[S], path: str) -> list[S]:
        if not isinstance(items := self._read(path), list):
            raise unexpected()
        return [_shaped(shape, item) for item in items]

    def paged(self, shape: type[S], path: str) -> Iterator[S]:
        for item in self._platform.items(settings.PLATFORM_SCANS_URL + path, _MOST_PAGES):
            self._progress.raise_if_stopped()
            yield _shaped(shape, item)

    def _read(self, path: str) -> Any:
        self._progress.raise_if_stopped()
        return self._platform.read(settings.PLATFORM_SCANS_URL + path)


def _shaped(shape: type[S], answer: Any) -> S:
    try:
        return shape.model_validate(answer)
    except ValidationError:  # its message would quote the answer
        raise unexpected() from None
