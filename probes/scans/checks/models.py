from datetime import datetime

from django.db import models
from django.dispatch import receiver

from probes.db.fields import AnyJSON, AnyText
from probes.db.long_work import State, Work
from probes.runs.models import past_retention
from probes.scans.results.replies import Source
from probes.scans.results.score import Score


class Check(Work):
    name = AnyText()  # the file's name, or the platform's id for the scan
    job_id = models.UUIDField(null=True)  # None for a file
    summary = AnyJSON(null=True)  # `Score.as_json()`

    # An uploaded file is only ever in the memory of the process that received it.
    upload: Source | None = None
    named_scan: int | None = None
    score: Score  # of one that has its report, once the service has read it

    def __str__(self) -> str:
        return f"Check {self.pk}"

    @property
    def has_report(self) -> bool:
        return self.state == State.DONE

    @property
    def source(self) -> str:
        return f"Platform scan {self.job_id}" if self.job_id else str(self.name)


class FoundFault(models.Model):
    """A `report.Fault`, as it is kept."""

    found_by = models.ForeignKey(Check, models.CASCADE, related_name="faults")
    prompt = AnyText()
    reply = AnyText(null=True)
    cause = models.CharField(max_length=40)
    certainty = models.CharField(max_length=10)
    evidence = AnyText()
    hit = models.BooleanField(null=True)
    goal = AnyText()
    where = AnyText()
    probe = models.BigIntegerField(null=True)  # not a foreign key, since retention removes probes

    class Meta:
        indexes = [models.Index(fields=["found_by", "cause", "id"], name="checks_faults_by_cause")]


class JudgedReply(models.Model):
    """A `report.Judged`, from which the report is worked out again when a group is marked."""

    found_by = models.ForeignKey(Check, models.CASCADE, related_name="judged")
    fields = AnyJSON()


class PromptToResend(models.Model):
    found_by = models.ForeignKey(Check, models.CASCADE, related_name="to_resend")
    earlier = AnyJSON(null=True)  # the messages before it, each a role and a text
    prompt = AnyText()
    goal = AnyText()


@receiver(past_retention)
def _remove_old_checks(cutoff: datetime, **_: object) -> None:
    """A check holds prompts and replies, so it is kept no longer than the history."""
    for check in Check.objects.filter(ended_at__lt=cutoff).only("pk"):
        check.delete()
