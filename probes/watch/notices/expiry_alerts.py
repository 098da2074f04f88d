"""The alert ahead of an expiry."""

from probes.environments.models import Environment
from probes.watch.alerts import outbox
from probes.watch.alerts.models import Kind
from probes.watch.notices import expiries, wanted
from probes.watch.notices.expiries import Source

_FIXES = {
    Source.NOTED: "This date was noted in Settings. Save a new value there, or change the date.",
    Source.TOKEN: "Save a new token in Settings.",
    Source.CLIENT_CERTIFICATE: "Save a renewed certificate and its key in Settings.",
    Source.SERVER_CERTIFICATE: "Ask whoever runs that host to renew it. The next probe will see the new one.",
}


def alert() -> None:
    environments = wanted.among(Environment.objects.select_related("current").prefetch_related("current__secrets"))
    for environment, found in zip(environments, expiries.of_each(environments), strict=True):
        for expiry in found:
            if expiry.is_due:
                key = f"expiring/{environment.uid}/{expiry.name}/{expiry.at.isoformat()}"
                title, path = f"{environment.slug}: {expiry}", f"/environments/{environment.slug}/"
                outbox.store(environment, Kind.EXPIRING, key, title, [_FIXES[expiry.source]], path)
