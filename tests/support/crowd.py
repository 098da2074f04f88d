"""Many environments, each with a validation, an export, a scan and a schedule, and every seventh with an incident."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from probes.environments import lookup
from probes.environments.models import Application, Environment, Revision, Tier
from probes.exports.models import Export
from probes.runs.models import Incident, Probe, Validation
from probes.scans.models import Request, Scan
from probes.watch.models import Schedule


@transaction.atomic
def grow(total):
    """Copy dev, which must be configured, into applications of three, until there are `total` environments."""
    dev = lookup.environment("dev").revision
    secrets = list(dev.secrets.all())
    for number in range(Environment.objects.count(), total):
        application, _ = Application.objects.get_or_create(name=f"Bot {number // 3:02}")
        tier = Tier.values[number % 3]
        environment = Environment.objects.create(slug=f"bot{number // 3:02}-{tier}", application=application)
        environment.current = Revision.objects.create(
            environment=environment, number=1, tier=tier, version=dev.version, settings=dev.settings
        )
        environment.save()
        environment.current.secrets.add(*secrets)
    for number, environment in enumerate(lookup.environments()):
        if not environment.exports.exists():
            _use(environment, broken=number % 7 == 1)


def _use(environment, *, broken):
    revision, now = environment.revision, timezone.now()
    own = {"environment": environment, "revision": revision}
    probe = Probe.objects.create(**own, kind="validation", outcome="ok")
    validation = Validation.objects.create(revision=revision, probe=probe, passed=True, rungs=[])
    Export.objects.create(environment=environment, validation=validation, format="variables", with_secrets=False)
    scan = Scan.objects.create(environment=environment, name="weekly")
    Probe.objects.bulk_create(Probe(**own, scan=scan.pk, prompt_digest=digest, outcome="ok") for digest in range(20))
    answered = {"scan": scan, "standing": "answered", "outcome": "ok"}
    Request.objects.bulk_create(Request(**answered, prompt_digest=digest) for digest in range(20))
    recent = "p" * 27 + ("fff" if broken else "ppp")
    Schedule.objects.create(
        environment=environment, minutes=60, for_prod=True, due_at=now + timedelta(hours=1), recent=recent
    )
    if broken:
        revisions = {"first_revision": revision, "last_revision": revision}
        incident = Incident.objects.create(
            environment=environment, cause="stream_cut", count=1, first_at=now, last_at=now, **revisions
        )
        Probe.objects.create(**own, outcome="partial", cause="stream_cut", episode=incident)
