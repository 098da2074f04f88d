"""The API's requests and responses."""

from datetime import date, datetime
from typing import Any, Literal

from ninja import Field, Schema
from pydantic import ConfigDict, field_validator

from probes.core.config import limits, not_replies
from probes.core.diagnosis.verdict import Outcome
from probes.environments.changes import HIGHEST_RATE_LIMIT
from probes.exports.formats import FORMATS
from probes.exports.platform.holdings import Held
from probes.runs.models import Kind
from probes.status.proof import NextStep

TierName = Literal["dev", "staging", "prod"]
Values = dict[str, str | None]


class Request(Schema):
    """A mistyped field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Problem(Schema):
    code: str = Field(description="A stable name; at the scanner endpoint, the cause code of a fault.")
    message: str
    fields: dict[str, str] = Field(description="The problem with each field, where there is one.")


class Error(Schema):
    error: Problem


class Settings(Request):
    adapter: str | None = Field(None, description="A name for its newest version, or name@2.")
    vars: Values = Field({}, description="Only the keys to change. null removes one.")
    secrets: Values = Field({}, description="Write-only. null removes one.")
    expect: Values = Field({}, description="issuer, audience, scope; and not_replies, as a list or one text a line.")
    connection: Values = Field({}, description="ca_bundle, proxy, proxy_user, and proxy_password, which is write-only.")

    @field_validator("expect", mode="before", json_schema_input_type=dict[str, str | list[str] | None])
    @classmethod
    def _join_not_replies(cls, expect: Any) -> Any:
        if isinstance(expect, dict) and "not_replies" in expect:
            return expect | {"not_replies": not_replies.from_json(expect["not_replies"])}
        return expect

    def flat(self) -> Values:
        return {
            f"{part}.{key}": value
            for part in ("vars", "secrets", "expect", "connection")
            for key, value in getattr(self, part).items()
        }


class NewEnvironment(Settings):
    slug: str
    tier: TierName = "dev"
    application: str = Field("", description="The application. A new name creates one; by default the oldest.")


class EnvironmentChange(Settings):
    revision: int = Field(description="The revision that you read. If it is no longer current, the answer is 409.")
    tier: TierName | None = None
    application: str | None = Field(
        None, description="Moves it to this application, which needs an operator and makes no revision."
    )
    confirm: bool = Field(
        False, description="Send the stored secrets to a new destination. Needs the right to export them."
    )
    rate_limit: int | None = Field(
        None, ge=1, le=HIGHEST_RATE_LIMIT, description="Scanners' requests a minute. null removes the limit."
    )
    system_messages: Literal["refuse", "drop", "prepend"] = Field(
        "refuse", description="What becomes of a scanner's system message. Left out, it stays as it is."
    )


class Toggle(Request):
    enabled: bool | None = Field(None, description="Off refuses probes and exports.")
    openai_door: bool | None = Field(None, description="Whether the scanner endpoint reaches it.")


class SecretState(Schema):
    set: bool
    set_by: str | None
    set_at: str | None


class Health(Schema):
    state: Literal["working", "broken", "unknown"]
    reason: str
    cause: str | None
    probe: int | None = Field(description="The id of the probe that shows it.")


class PlatformHoldings(Schema):
    adapter: Held
    target: Held
    revision: int | None = Field(description="The revision whose values the platform holds, if that is known.")
    behind: bool = Field(description="Whether the environment has changed since its last push, or else export.")
    problem: str


class Environment(Schema):
    slug: str
    application: str
    tier: str
    enabled: bool
    archived: bool
    demo: bool
    openai_door: bool
    rate_limit: int | None
    system_messages: str
    revision: int
    adapter: str
    adapter_version: int
    status: str = Field(description="unconfigured, unvalidated, validated, stale or failing.")
    status_reason: str
    health: Health = Field(description="Whether it works, as far as real probes have shown.")
    headline: str
    next_step: NextStep
    platform: PlatformHoldings
    vars: dict[str, str]
    secrets: dict[str, SecretState]
    expect: dict[str, str]
    connection: dict[str, str]
    proxy_password_set: bool


class RunRequest(Request):
    confirm: bool = Field(False, description="Needed for prod.")
    stream: bool = Field(False, description="Answer with server-sent events, as Accept: text/event-stream does.")


class ProbeRequest(RunRequest):
    prompt: str
    conversation: int | None = Field(None, description="Continue the conversation that an earlier result named.")
    fresh_token: bool = False
    attempts: int = Field(3, ge=1, le=10)
    timeout: float = Field(limits.TURN_SECONDS, gt=0, le=limits.TURN_SECONDS, description="Seconds for the whole turn.")


class Diagnosis(Schema):
    cause: str
    hop: str = Field(description="Where it failed.")
    certainty: Literal["confirmed", "likely"]
    summary: str
    evidence: list[str]
    fix: str
    alternatives: list[dict[str, str]]
    setting: str | None
    suggestion: str | None


class ToolCall(Schema):
    name: str
    arguments: str = Field(description="As the target sent them, usually JSON.")


class Result(Schema):
    """The main fields of the result object. A validation's also has `passed`, and its checks in `rungs`."""

    id: int
    environment: str
    revision: int
    conversation: int | None
    scan: int | None
    outcome: Outcome | Literal["running"]
    reply: str | None
    adapter_output: str | None
    status: int | None = Field(description="The HTTP status by which the outcome was judged.")
    diagnosis: Diagnosis | None
    warnings: list[dict[str, str]]
    attempts: list[dict[str, Any]]
    timings: dict[str, float | None]
    usage: dict[str, int]
    tool_calls: list[ToolCall] = Field([], description="The tools that the target called, with or without a reply.")
    dialect: str | None = Field(None, description="What the response was read as; null where none was recognised.")


class Page(Schema):
    items: list[Result]
    next_before: int | None = Field(description="Pass it as `before` for the next page; null on the last.")


class HistoryQuery(Request):
    application: str = ""
    environment: str = ""
    outcome: Outcome | Literal["running"] | None = None
    status: int | None = Field(None, ge=100, le=999)
    cause: str = Field("", pattern=r"^\w*$")
    text: str = Field("", description="In the prompt, the reply or a tool call.")
    before: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(50, ge=1, le=200)
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = Field(None, description="The last day, in UTC.")
    user: str = Field("", description="The exact username of the person who ran it.")
    kind: Kind | None = None
    warning: str = Field("", pattern=r"^\w*$", description="A warning's code, or `any`.")
    incident: int | None = Field(None, ge=1, le=2**62)


class ExportRequest(Request):
    format: str = Field("variables", description=f"One of {', '.join(FORMATS)}.")
    with_secrets: bool = False
    confirm: bool = Field(False, description="Export it even if its script has not passed the fault drill.")
    revision: int | None = Field(None, description="Refuse unless this is the current revision.")


class Export(Schema):
    filename: str
    content: str
    warning: str | None
    revision: int
    validation: int = Field(description="The id of the validation's probe.")
    validated_at: datetime


class ChatRequest(Schema):
    """Sampling options are accepted and ignored: the adapter decides what is sent."""

    model: str = Field(description="An environment's slug, or `SLUG@SCAN_NAME` to name the scan.")
    messages: list[dict[str, Any]]
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    n: int | None = None
    tools: list[Any] | None = None
    functions: list[Any] | None = None
