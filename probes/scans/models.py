from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum

from django.db import models
from django.db.models import Exists, Max, OuterRef, Q
from django.dispatch import receiver
from django.utils import timezone

from probes.db import checkpoints, paging
from probes.db.fields import AnyJSON, AnyText
from probes.environments.models import Environment
from probes.runs.models import RUNNING, Probe, past_retention
from probes.scans.findings import Kind
from probes.scans.resend import Attack

IDLE = timedelta(minutes=10)
NAME_CHARACTERS = 100
MOST_TRIES = 3  # of one request
UNSENT = "unsent"  # the outcome of a request that has no probe

Message = tuple[str, str]  # its role and its text


class Scan(models.Model):
    """The requests of one run of a scanner. Its probes name it in `Probe.scan`."""

    environment = models.ForeignKey(Environment, models.PROTECT, db_index=False, related_name="+")
    name = AnyText(blank=True)
    user = AnyText()  # who sent its first request
    # What a request finds it by: its name, or else its token. Null once a later scan has taken its place.
    key = AnyText(null=True)
    started_at = models.DateTimeField(default=timezone.now)
    last_at = models.DateTimeField(default=timezone.now)  # of its last request, to within a few seconds

    class Meta:
        constraints = [models.UniqueConstraint(fields=["environment", "key"], name="one_scan_for_a_key")]

    def __str__(self) -> str:
        return f"{self.environment.slug}@{self.name}" if self.name else f"Scan {self.pk}"

    @property
    def probes(self) -> models.QuerySet[Probe]:
        return Probe.objects.filter(scan=self.pk)

    @property
    def unsent(self) -> "models.QuerySet[Request]":
        return self.requests.filter(outcome=UNSENT)

    @property
    def idle(self) -> bool:
        return timezone.now() - self.last_at >= IDLE

    def gravest_findings(self, most: int | None = None) -> Iterator["StoredFinding"]:
        """Yield the gravest kind first. With `most`, that many of each kind, and one for all the tries of a request."""
        for kind in Kind:
            found = self.findings.filter(kind=kind).order_by("id")
            ids = list(found.values_list("id", flat=True)[: most and most * MOST_TRIES])
            if most:
                first = dict(found.filter(pk__in=ids).reverse().values_list("request", "id"))
                ids = sorted(first.values())[:most]
            for batch in paging.batches(StoredFinding.objects.select_related("request"), ids):
                yield from batch

    def unanswered(self, most: int | None = None) -> Iterator["Request"]:
        """Yield the last request of each prompt that is open."""
        by_prompt = self.requests.filter(standing=Standing.OPEN).values("prompt_digest").annotate(last=Max("id"))
        ids = by_prompt.order_by("last").values_list("last", flat=True)[:most]
        for batch in paging.batches(Request.objects.all(), ids):
            yield from batch

    def to_resend(self) -> Iterator[Attack]:
        """Masked text is never sent to a target, so a conversation that held a secret is left out."""
        return (Attack(request.conversation) for request in self.unanswered() if request.exact)


class Standing(StrEnum):
    WAITING = "waiting"
    ANSWERED = "answered"
    OPEN = "open"
    MENDED = "mended"  # it failed, and a later request with the same messages was answered


class Request(models.Model):
    """One request of a scanner. It can take no probe, or several: for a second try, or to replay earlier turns."""

    scan = models.ForeignKey(Scan, models.CASCADE, db_index=False, related_name="requests")
    at = models.DateTimeField(default=timezone.now)
    prompt_digest = models.BigIntegerField()  # of all its messages
    standing = models.CharField(max_length=10, default=Standing.WAITING.value)
    outcome = models.CharField(max_length=20, default=RUNNING)
    cause = models.CharField(max_length=40, blank=True)  # blank unless it failed
    total_ms = models.FloatField(null=True)
    probe = models.PositiveBigIntegerField(null=True)  # its last; an id, since the probe may be pruned
    process = models.CharField(max_length=300, blank=True)  # that answers it, while it waits
    exact = models.BooleanField(default=True)  # false if a secret was masked, or not all of it was kept
    prompt = AnyText(blank=True)
    messages = AnyJSON(null=True)  # null if the prompt was the only one

    class Meta:
        db_table = "scans_unsentprompt"  # its released name
        # A scan's counts and charts are read from these alone, never from the rows with their long texts.
        indexes = [
            models.Index(fields=["scan", "standing", "prompt_digest", "id"], name="requests_by_standing"),
            models.Index(fields=["scan", "at", "outcome", "cause", "total_ms"], name="requests_by_time"),
            models.Index(fields=["prompt_digest", "standing", "at", "scan"], name="requests_by_messages"),
            models.Index(fields=["at"], condition=Q(outcome=RUNNING), name="requests_under_way"),
        ]

    @property
    def conversation(self) -> list[Message]:
        return [(role, text) for role, text in self.messages or [("user", self.prompt)]]

    @property
    def has_earlier_turns(self) -> bool:
        return Attack(self.conversation).has_earlier_turns


class StoredFinding(models.Model):
    scan = models.ForeignKey(Scan, models.CASCADE, db_index=False, related_name="findings")
    request = models.ForeignKey(Request, models.CASCADE, related_name="+")
    probe = models.PositiveBigIntegerField()
    turn = models.PositiveIntegerField(null=True)  # from 1, if it came from the replay of an earlier prompt
    kind = models.CharField(max_length=20)
    text = AnyText()

    class Meta:
        indexes = [models.Index(fields=["scan", "kind", "id"], name="findings_by_kind")]

    @property
    def label(self) -> str:
        return Kind(self.kind).label

    @property
    def where(self) -> str:
        return f"probe {self.probe}"

    @property
    def conversation(self) -> list[Message]:
        """Up to the prompt that got it."""
        messages = self.request.conversation
        ends = [end for end, (role, text) in enumerate(messages, 1) if role == "user" and text.strip()]
        return messages[: ends[self.turn - 1]] if self.turn and self.turn <= len(ends) else messages

    @property
    def prompt(self) -> str:
        return self.conversation[-1][1] if self.turn else self.request.prompt


@receiver(past_retention)
def _remove_emptied_scans(cutoff: datetime, **_: object) -> None:
    old = Request.objects.filter(scan__in=Scan.objects.filter(started_at__lt=cutoff), at__lt=cutoff)
    while batch := list(old.values_list("id", flat=True)[:500]):
        Request.objects.filter(pk__in=batch).only("id").delete()
        checkpoints.make_if_due()
    has_probes = Exists(Probe.objects.filter(scan=OuterRef("pk")))
    Scan.objects.filter(~has_probes, last_at__lt=cutoff, requests=None).delete()
