"""The fields that are read from the platform's answers. The rest is dropped here, the target's settings above all."""

from uuid import UUID

from pydantic import BaseModel, ConfigDict


class Shape(BaseModel):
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
    output: str | None = None
    threat: bool | None = None
    marked_safe: bool | None = None
    error: bool | None = None
    error_message: str | None = None


class ListedAttack(Shape):
    uuid: UUID
    prompt: str
    multi_turn: bool = False


class Attack(Shape):
    uuid: UUID
    goal: str | None = None
    marked_safe: bool | None = None
    outputs: list[Output] = []


class MultiTurnAttack(Shape):
    uuid: UUID
    goal: str | None = None
    marked_safe: bool | None = None
    outputs: list[list[Output]] = []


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
