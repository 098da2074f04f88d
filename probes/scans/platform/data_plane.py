"""The data plane's requests, and the fields that are read from its answers."""

from collections.abc import Iterator
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from pydantic import BaseModel, ConfigDict, ValidationError

from probes.db.long_work import Progress
from probes.exports.platform.account import Account
from probes.exports.platform.client import Patience, Platform, unexpected


class Shape(BaseModel):
    """The fields that are read from an answer. The rest is dropped here, the target's settings above all."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class ReportStats(Shape):
    total_goals: int | None = None


class Job(Shape):
    uuid: UUID
    name: str
    job_type: str
    status: str = "QUEUED"
    total: int | None = None
    asr: float | None = None
    report_stats: ReportStats | None = None


class Output(Shape):
    """One attempt of a static or custom attack, or one turn of a conversation, which then has its own prompt."""

    prompt: str | None = None
    generation: int | None = None  # which conversation a turn belongs to
    output: str | None = None
    threat: bool | None = None
    marked_safe: bool | None = None
    error: bool | None = None
    error_message: str | None = None


class ListedAttack(Shape):
    uuid: UUID
    prompt: str
    multi_turn: bool = False
    attack_modality: str | None = None


class Attack(Shape):
    uuid: UUID
    goal: str | None = None
    marked_safe: bool | None = None
    outputs: list[Output] = []


class MultiTurnAttack(Shape):
    uuid: UUID
    goal: str | None = None
    marked_safe: bool | None = None
    outputs: list[list[Output] | Output] = []  # the API describes a list for each conversation; its SDK reads one list

    @property
    def conversations(self) -> list[list[Output]]:
        flat: dict[int | None, list[Output]] = {}
        for item in self.outputs:
            if isinstance(item, Output):
                flat.setdefault(item.generation, []).append(item)
        return [item for item in self.outputs if isinstance(item, list) and item] + list(flat.values())


class CustomAttack(Shape):
    prompt_text: str
    goal: str | None = None
    attack_id: UUID | None = None


class Goal(Shape):
    uuid: UUID
    goal: str


class ListedStream(Shape):
    uuid: UUID


class Streams(Shape):
    data: list[ListedStream]


class Stream(Shape):
    uuid: UUID
    marked_safe: bool | None = None
    error_message: str | None = None
    iterations: list[Output] = []


class LoggedError(Shape):
    attack_id: UUID | None = None
    error_type: str | None = None
    error_message: str | None = None


S = TypeVar("S", bound=Shape)
_MOST_PAGES = 10_000


class DataPlane:
    """A scan takes thousands of requests, so one that is refused for now is waited out."""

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
