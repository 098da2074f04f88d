"""When an environment's secrets, and the certificates of the hosts that it calls, expire."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from urllib.parse import urlsplit

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from probes.core.capture.request.lifetimes import jwt_expiry
from probes.core.config import values
from probes.core.errors import Unavailable
from probes.core.turn.result import Result
from probes.core.turn.validation import CERTIFICATE_DAYS
from probes.environments.models import Environment, Secret
from probes.runs.models import Kind, Probe, Record

_LONGEST_LEAD = timedelta(days=CERTIFICATE_DAYS)
_YEAR_9000 = datetime(9000, 1, 1, tzinfo=UTC).timestamp()  # a later end stands for "never"


class Source(StrEnum):
    NOTED = "noted"
    TOKEN = "token"
    CLIENT_CERTIFICATE = "client_certificate"
    SERVER_CERTIFICATE = "server_certificate"


_SUBJECTS = {
    Source.NOTED: "The secret",
    Source.TOKEN: "The token in",
    Source.CLIENT_CERTIFICATE: "The certificate in",
    Source.SERVER_CERTIFICATE: "The certificate of",
}


@dataclass(frozen=True)
class Expiry:
    source: Source
    name: str  # a secret's setting, or a host with its port
    at: datetime
    lead: timedelta = _LONGEST_LEAD

    @property
    def is_due(self) -> bool:
        return self.at - timezone.now() <= self.lead

    @property
    def is_past(self) -> bool:
        return self.at <= timezone.now()

    def __str__(self) -> str:
        when = f"{self.at:%Y-%m-%d}" if self.source is Source.NOTED else f"{self.at:%Y-%m-%d at %H:%M} UTC"
        return f"{_SUBJECTS[self.source]} {self.name} {'expired' if self.is_past else 'expires'} on {when}"


def of(environment: Environment) -> list[Expiry]:
    return of_each([environment])[0]


def of_each(environments: Sequence[Environment]) -> list[list[Expiry]]:
    """Return every expiry that is known, near or far, with the earliest first."""
    seen = _server_certificates(environments)
    found = []
    for environment in environments:
        of_secrets = filter(None, map(_of_secret, environment.revision.stored_secrets.values()))
        found.append(sorted([*of_secrets, *seen.get(environment.revision.pk, ())], key=lambda expiry: expiry.at))
    return found


def host_of(url: str) -> str:
    try:
        return urlsplit(url).netloc.rpartition("@")[2].lower().removesuffix(":443")
    except ValueError:  # a var can hold any text
        return ""


def _of_secret(secret: Secret) -> Expiry | None:
    """Of the noted date and what the value itself says, the earliest counts."""
    found = list(_in_value(secret))
    if secret.expires_on:
        found.append(
            Expiry(Source.NOTED, Secret.setting_of(secret.name), datetime.combine(secret.expires_on, time(), UTC))
        )
    return min(found, key=lambda expiry: expiry.at, default=None)


def _in_value(secret: Secret) -> Iterator[Expiry]:
    setting = Secret.setting_of(secret.name)
    try:
        value = secret.unseal()
    except Unavailable:  # every probe reports that, and the noted date still holds
        return
    if secret.name == values.CLIENT_CERT:
        yield from _in_certificates(setting, value)
    for at in filter(None, map(jwt_expiry, value.split(";"))):
        yield Expiry(Source.TOKEN, setting, at, _lead(at - secret.set_at))


def _in_certificates(setting: str, text: str) -> Iterator[Expiry]:
    from cryptography import x509

    try:
        chain = x509.load_pem_x509_certificates(text.encode())
    except (ValueError, x509.InvalidVersion):
        return
    for certificate in chain:
        at = certificate.not_valid_after_utc
        yield Expiry(Source.CLIENT_CERTIFICATE, setting, at, _lead(at - certificate.not_valid_before_utc))


def _lead(life: timedelta) -> timedelta:
    """With two weeks' notice, a token that lasts an hour would alert as soon as it was saved."""
    return max(timedelta(), min(_LONGEST_LEAD, life / 4))


def _server_certificates(environments: Sequence[Environment]) -> dict[int, list[Expiry]]:
    """Return, by revision, what each environment's latest probe that got an HTTP answer saw."""
    answered = Probe.objects.filter(environment=OuterRef("pk"), status__isnull=False)
    latest = answered.exclude(kind__in=(Kind.DRAFT, Kind.CREDENTIALS)).order_by("-id").values("id")[:1]
    chosen = Environment.objects.filter(pk__in=[environment.pk for environment in environments])
    probes = chosen.annotate(probe_id=Subquery(latest)).values("probe_id")
    records = Record.objects.filter(probe__in=probes).values_list("probe__revision", "result")
    return {revision: _seen_in(result) for revision, result in records.iterator(chunk_size=20)}


def _seen_in(result: Result) -> list[Expiry]:
    by_host = {}
    for attempt in result["attempts"]:
        for exchange in attempt["exchanges"]:
            seconds = exchange.get("certificate_expires")
            if seconds and 0 < seconds < _YEAR_9000:
                by_host[host_of(exchange["url"])] = datetime.fromtimestamp(seconds, UTC)
    return [Expiry(Source.SERVER_CERTIFICATE, host, at) for host, at in by_host.items()]
