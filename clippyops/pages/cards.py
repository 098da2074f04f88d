"""An environment's card on the overview: where it stands in the workflow, and its one next step."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.urls import reverse

from probes.core.diagnosis.catalogue import Step
from probes.db import paging
from probes.environments import lookup
from probes.environments.models import Environment
from probes.exports.models import Export, PlatformLink
from probes.runs.models import Probe
from probes.runs.status import health, validation
from probes.runs.status.validation import Status
from probes.scans import summary
from probes.watch import schedules
from probes.watch.models import Schedule


@dataclass(frozen=True)
class NextStep:
    label: str
    url: str
    urgent: bool = False


@dataclass(frozen=True)
class Card:
    environment: Environment
    standing: validation.StatusReport
    newest_probe: Probe | None  # a real one, of any revision
    exported_at: datetime | None = None
    exported_revision_id: int | None = None
    push_unanswered: bool = False
    draft_only: bool = False  # the platform holds its adapter as a draft, which no scan can use
    scan: summary.Summary | None = None
    schedule: Schedule | None = None

    @property
    def last(self) -> Probe | None:
        """A probe of an earlier revision says nothing about this one."""
        probe = self.newest_probe
        return probe if probe and probe.revision_id == self.environment.current_id else None

    @property
    def answer(self) -> str:
        """The shortest true account of it. Its own page has the whole reason."""
        found = self.standing.health
        return self.environment.why_closed or (found.cause.summary if found and found.cause else self.standing.reason)

    @property
    def replied_on_cached_token(self) -> bool:
        """A reply that came after a failure to get a token, and did not end its incident, had no fresh one."""
        last, found = self.last, self.standing.health
        if not (last and found and last.outcome == "ok"):
            return False
        return any(
            Step.TOKEN in incident.awaited and incident.last_at <= last.started_at for incident in found.incidents
        )

    @property
    def changed_since_export(self) -> bool:
        return self.exported_revision_id not in (None, self.environment.current_id)

    @property
    def next_step(self) -> NextStep:
        report, found = self.standing, self.standing.health
        if not self.environment.enabled:
            return self._step("Settings", "environment")
        if report.status is Status.UNCONFIGURED:
            return self._step("Configure", "environment")
        if found and found.broken:
            view, number = ("result", found.probe.pk) if found.probe else ("incident", found.incidents[0].pk)
            return NextStep("See the cause", reverse(view, args=[number]), urgent=True)
        if report.status is Status.FAILING and report.validation:
            return NextStep("See the cause", reverse("result", args=[report.validation.probe_id]), urgent=True)
        if not self.newest_probe:
            return self._step("Send a first probe", "probe")
        if report.status is not Status.VALIDATED:
            return self._step("Validate it", "readiness")
        if self.scan and self.scan.counts.unanswered:
            return NextStep("See the scan", reverse("scan", args=[self.scan.scan.pk]))
        if self.push_unanswered or self.draft_only or self.changed_since_export:
            return self._step("Export again", "export")
        if not (self.exported_at or self.scan):
            return self._step("Check its readiness", "readiness")
        if not self.schedule:
            return self._step("Watch it", "readiness", "#watch")
        return self._step("Probe", "probe")

    def _step(self, label: str, view: str, fragment: str = "") -> NextStep:
        return NextStep(label, reverse(view, args=[self.environment.slug]) + fragment)


def for_settings(environment: Environment) -> Card:
    """The Settings tab leads no further than Readiness, so it need not read exports, scans or schedules."""
    return Card(environment, validation.of(environment), health.newest_real_probes([environment]).get(environment.pk))


def of_each(ids: Sequence[int]) -> dict[int, Card]:
    """Return the cards by the environment's id, in as many queries for many as for one."""
    found = lookup.environments().filter(pk__in=ids).prefetch_related("current__secrets")
    environments = list(found)
    newest = paging.newest(Export.objects.filter(environment__in=ids), per="environment")
    exports = {
        pk: (at, revision) for pk, at, revision in newest.values_list("environment", "at", "validation__revision")
    }
    links = PlatformLink.objects.filter(environment__in=ids).values_list("environment", "unanswered_revision", "status")
    unanswered = {pk for pk, revision, _ in links if revision is not None}
    drafts = {pk for pk, _, answer in links if answer == "DRAFT"}
    probes, scans = health.newest_real_probes(environments), summary.latest_of_each(ids)
    watched = schedules.of_each(environments)
    cards = {}
    for environment, report in zip(environments, validation.of_each(environments), strict=True):
        pk = environment.pk
        exported_at, revision = exports.get(pk, (None, None))
        cards[pk] = Card(
            environment,
            report,
            probes.get(pk),
            exported_at,
            revision,
            pk in unanswered,
            pk in drafts,
            scans.get(pk),
            watched.get(pk),
        )
    return cards
