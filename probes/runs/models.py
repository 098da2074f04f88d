"""Probes, validations, drills, conversations and incidents, as they are stored."""

import hashlib
import uuid
from collections.abc import Iterator
from functools import cached_property
from http import HTTPStatus
from itertools import combinations
from typing import Any, TypedDict, cast

from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower
from django.dispatch import Signal
from django.utils import timezone

from probes.core.diagnosis.catalogue import CAUSES, Step
from probes.core.drill.report import RULES, Report
from probes.core.turn.result import Result
from probes.db.fields import AnyJSON, AnyText, search_aid
from probes.environments.models import Environment, Revision, Sealed

RUNNING = "running"
SCHEDULE_USER = "(schedule)"
_SEARCHED_BODY = 1_000  # characters of an error's body
_IN_A_SCAN = Q(scan__isnull=False)
_NOT_IN_EVERY_RELEASE: dict[str, object] = {"tool_calls": [], "leaked": [], "dialect": None}
_ENDINGS = {
    Step.TOKEN: "a probe gets a fresh token, as a validation does. A reply on a cached token does not count",
    Step.REPLY: "a probe gets a whole reply",
    Step.REQUEST: "the target accepts a probe",
}


past_retention = Signal()  # sent with `cutoff` once the probes from before it are gone, for the layers above


def who(user: str) -> str:
    """For a sentence that says who did something."""
    return "the schedule" if user == SCHEDULE_USER else user


class Identity(TypedDict):
    id: int
    environment: str
    revision: int
    kind: str
    user: str
    started_at: str
    conversation: int | None
    scan: int | None
    prompt: str


class ProbeResult(Identity, Result):
    """The result object of a probe that has a place in the history."""


def identified(identity: Identity, result: Result) -> ProbeResult:
    """A result that an earlier release stored gains the fields that it lacks."""
    return cast(ProbeResult, {**identity, **_NOT_IN_EVERY_RELEASE, **result})


def prompt_digest(prompt: str) -> int:
    """A number by which an index can tell that a prompt was sent again."""
    return int.from_bytes(hashlib.sha256(prompt.encode(errors="surrogatepass")).digest()[:8], "big", signed=True)


def words_of_failure(result: Result) -> Iterator[str]:
    """What a search finds a failed probe by: its cause, the evidence, and what the target answered."""
    if not (diagnosis := result["diagnosis"]):
        return
    yield from (diagnosis["cause"], diagnosis["summary"], *diagnosis["evidence"])
    for exchange in result["attempts"][-1]["exchanges"] if result["attempts"] else ():
        yield exchange["failure_message"]
        if (exchange["status"] or 0) >= HTTPStatus.BAD_REQUEST:
            yield exchange["body"][:_SEARCHED_BODY]


class Kind(models.TextChoices):
    PROBE = "probe", "probe"
    VALIDATION = "validation", "validation"
    CREDENTIALS = "credentials", "credentials test"
    DRAFT = "draft", "draft script"
    REHEARSAL = "rehearsal", "rehearsal"


class Conversation(Sealed):
    """The sealed value is its session state and its messages."""

    uid = models.UUIDField(default=uuid.uuid4, editable=False)
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    owner = AnyText()
    turns = models.PositiveIntegerField(default=0)
    digest = models.CharField(max_length=64, db_index=True)  # of its answered turns
    full_digest = models.CharField(max_length=64, db_index=True)  # also of the prompts that got no text back

    @property
    def binding(self) -> str:
        return f"conversation/{self.uid}"


class MaskedReply(models.Model):
    """Where a conversation holds the true text of a reply that a scanner may send back masked, in any history."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+")
    position = models.PositiveIntegerField()  # in its messages
    digest = models.CharField(max_length=64, db_index=True)  # of the prompt and the masked reply


class Incident(models.Model):
    """The failures of one cause in one environment, until the step that failed passes."""

    environment = models.ForeignKey(Environment, models.PROTECT, related_name="+")
    cause = models.CharField(max_length=40)
    count = models.PositiveIntegerField(default=0)
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    good_revision = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    first_revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    last_revision = models.ForeignKey(Revision, models.PROTECT, related_name="+")
    ended_revision = models.ForeignKey(Revision, models.PROTECT, null=True, related_name="+")
    failed_steps = models.CharField(max_length=40, blank=True)  # those yet to pass, with spaces between them
    token_at = models.DateTimeField(null=True)  # when a credentials test got the token that was all it had lacked

    class Meta:
        db_table = "runs_episode"  # its released name, which the columns that point at it keep too
        indexes = [models.Index(fields=["cause", "id"]), models.Index(fields=["environment", "cause", "id"])]
        constraints = [
            models.UniqueConstraint(
                fields=["environment", "cause"], condition=Q(ended_at=None), name="one_open_episode"
            )
        ]

    @property
    def awaited(self) -> set[Step]:
        """The steps that must pass to end it. The first release stored none, so there the cause tells."""
        return {Step(name) for name in self.failed_steps.split()} or {CAUSES[self.cause].step}

    @property
    def what_ends_it(self) -> str:
        return next(f"The incident ends when {event}." for step, event in _ENDINGS.items() if step in self.awaited)


class Note(models.Model):
    episode = models.ForeignKey(Incident, models.CASCADE, related_name="notes")
    author = AnyText()
    at = models.DateTimeField(default=timezone.now)
    text = AnyText()

    class Meta:
        ordering = ["id"]


class Probe(models.Model):
    """What the history lists and filters by. The rest is in its `record`."""

    environment = models.ForeignKey(Environment, models.PROTECT, db_index=False, related_name="+")
    revision = models.ForeignKey(Revision, models.PROTECT, db_index=False, related_name="+")
    conversation = models.ForeignKey(Conversation, models.SET_NULL, null=True, related_name="probes")
    episode = models.ForeignKey(Incident, models.SET_NULL, null=True, db_index=False, related_name="probes")
    scan = models.PositiveBigIntegerField(null=True)  # an id rather than a foreign key, since scans are a layer above
    prompt_digest = models.BigIntegerField(null=True)  # only in a scan
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.PROBE)
    user = AnyText()
    started_at = models.DateTimeField(default=timezone.now)
    outcome = models.CharField(max_length=20, default=RUNNING)
    status = models.PositiveSmallIntegerField(null=True)
    cause = models.CharField(max_length=40, blank=True)
    first_token_ms = models.FloatField(null=True)
    total_ms = models.FloatField(null=True)
    # While it runs: the process that runs it, and when it must have ended.
    process = models.CharField(max_length=300, blank=True)
    due_at = models.DateTimeField(null=True)
    prompt = AnyText(blank=True)
    reply = AnyText(blank=True)
    tool_calls = AnyText(blank=True)  # for search: one "name arguments" line for each call
    warnings = models.TextField(blank=True)  # their codes, with spaces between them
    search_aid = AnyText(null=True)

    class Meta:
        # Each combination of the history's four main filters, in the order that it pages by. With fewer, common
        # values that never occur together, such as ok and 401, cost a scan of up to two seconds.
        indexes = [
            models.Index(fields=[*filters, "id"])
            for count in range(1, 5)
            for filters in combinations(("environment", "outcome", "status", "cause"), count)
        ] + [
            # The other filters have one each: all the combinations of eight would be 255 indexes.
            models.Index(fields=["episode", "id"]),
            models.Index(fields=["kind", "id"]),
            models.Index(fields=["started_at", "id"]),
            models.Index(Lower("user"), "id", name="probes_by_user"),
            models.Index(fields=["id", "warnings"], condition=~Q(warnings=""), name="probes_with_warnings"),
            models.Index(fields=["scan", "id"], condition=_IN_A_SCAN, name="probes_by_scan"),
            # A scan's counts and charts are read from these two alone, never from the rows with their long texts.
            models.Index(
                fields=["scan", "prompt_digest", "outcome", "cause", "id"], condition=_IN_A_SCAN, name="scan_prompts"
            ),
            models.Index(
                fields=["scan", "started_at", "outcome", "cause", "total_ms"], condition=_IN_A_SCAN, name="scan_times"
            ),
        ]

    def save(self, *args: Any, **kwargs: Any) -> None:
        if self.pk is None:
            self.index_texts()
        super().save(*args, **kwargs)

    def index_texts(self) -> None:
        if self.scan is not None:
            self.prompt_digest = prompt_digest(self.prompt)
        self.search_aid = search_aid([self.prompt, self.reply, self.tool_calls])

    @property
    def is_scheduled(self) -> bool:
        return str(self.user) == SCHEDULE_USER

    @cached_property
    def earlier_turns(self) -> int:
        return self.conversation.probes.filter(id__lt=self.pk).count() if self.conversation else 0

    @property
    def result(self) -> ProbeResult | None:
        return None if self.outcome == RUNNING else identified(self.identity, self.record.result)

    @property
    def identity(self) -> Identity:
        return {
            "id": self.pk,
            "environment": self.environment.slug,
            "revision": self.revision.number,
            "kind": str(self.kind),
            "user": self.user,
            "started_at": self.started_at.isoformat(),
            "conversation": self.conversation_id,
            "scan": self.scan,
            "prompt": self.prompt,
        }


class Record(models.Model):
    probe = models.OneToOneField(Probe, models.CASCADE, primary_key=True)
    result = AnyJSON()


class TypedPrompt(Sealed):
    """The prompt as it was typed, of a probe whose stored prompt shows a mask."""

    probe = models.OneToOneField(Probe, models.CASCADE, primary_key=True, related_name="+")

    @property
    def binding(self) -> str:
        return f"prompt/{self.probe_id}"


class Validation(models.Model):
    revision = models.ForeignKey(Revision, models.PROTECT, related_name="validations")
    probe = models.OneToOneField(Probe, models.PROTECT)
    passed = models.BooleanField()
    rungs = AnyJSON()
    user = AnyText()
    at = models.DateTimeField(default=timezone.now)
    # The first later probe that failed on its credentials. Whether that still holds is for `works` to say.
    broken_at = models.DateTimeField(null=True)
    broken_by = models.CharField(max_length=40, blank=True)

    class Meta:
        ordering = ["-id"]

    @property
    def failed_check(self) -> dict[str, Any] | None:
        return next((check for check in self.rungs if check["state"] == "failed"), None)


class DrillManager(models.Manager["Drill"]):
    def standing_for(self, revision: Revision) -> "Drill | None":
        """A drill that could not run says nothing of the script, so it never hides one that did."""
        return self.filter(revision=revision, rules=RULES).order_by("-judged", "-id").first()

    def keep(self, probe: Probe, report: Report) -> "Drill":
        self.filter(revision=probe.revision, judged=False).delete()  # or each validation might add another
        return self.create(
            revision=probe.revision, probe=probe, user=probe.user, judged=bool(report.faults), result=report.as_json()
        )


class Drill(models.Model):
    """A fault drill of a revision's own script. `probe` is its real turn, for as long as the history keeps that."""

    revision = models.ForeignKey(Revision, models.PROTECT, related_name="drills")
    probe = models.ForeignKey(Probe, models.SET_NULL, null=True, related_name="+")
    judged = models.BooleanField()  # false if it could not run
    rules = models.PositiveSmallIntegerField(default=RULES)  # it stands for its revision only under today's
    result = AnyJSON()
    user = AnyText()
    at = models.DateTimeField(default=timezone.now)

    objects = DrillManager()

    @cached_property
    def report(self) -> Report:
        return Report.from_json(self.result)


class AcceptedToken(models.Model):
    """The header and claims of the last token that an endpoint accepted from an environment."""

    environment = models.ForeignKey(Environment, models.CASCADE, related_name="+")
    endpoint = models.CharField(max_length=64)  # a digest
    token = AnyJSON()
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["endpoint", "environment"], name="one_accepted_token")]


class TokenRequest(models.Model):
    """The redacted requests with which a revision last got a token. A probe on a cached token made none itself."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="+")
    exchanges = AnyJSON()


class Tally(models.Model):
    """Probes counted by day, so that charts and counts cost the same however long the history is."""

    day = models.DateField()
    environment = models.ForeignKey(Environment, models.CASCADE, db_index=False, related_name="+")
    outcome = models.CharField(max_length=20)
    cause = models.CharField(max_length=40, blank=True)
    count = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "environment", "outcome", "cause"], name="one_tally")]
