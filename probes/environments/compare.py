"""Environments side by side. Secrets are compared here, and only the verdict leaves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from probes.core.config import settings, values
from probes.environments import diff
from probes.environments.models import Environment, Secret, Tier


@dataclass(frozen=True)
class Row:
    setting: str
    cells: list[str | None]
    differs: bool
    same_as: list[list[str]] = field(default_factory=list)  # for each cell of a secret, who else has that value

    @property
    def secret(self) -> bool:
        return bool(Secret.name_of(self.setting))


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    warnings: list[str]


def compare(environments: Sequence[Environment]) -> Comparison:
    """A secret is `same` where another of these environments has that value under that name."""
    shown = [
        diff.shown(environment.tier, environment.revision.version, environment.revision.settings)
        for environment in environments
    ]
    held = {
        environment: {name: row.unseal() for name, row in environment.revision.stored_secrets.items()}
        for environment in environments
    }
    rows = []
    for setting in dict.fromkeys(name for column in shown for name in column):
        cells = [column.get(setting) for column in shown]
        rows.append(Row(setting, cells, len(set(cells)) > 1))
    names = [key.name for environment in environments for key in environment.revision.keys if key.secret]
    if any(settings.PROXY_SECRET_NAME in secrets for secrets in held.values()):
        names.append(settings.PROXY_SECRET_NAME)
    for name in dict.fromkeys(names):
        column = [held[environment].get(name) for environment in environments]
        used = [
            name in held[environment] or environment.revision.script.key(name, secret=True)
            for environment in environments
        ]
        verdicts = [_verdict(value, column) if uses else None for value, uses in zip(column, used, strict=True)]
        same_as = [_others_with(name, environment, held) for environment in environments]
        rows.append(Row(Secret.setting_of(name), verdicts, len(set(column)) > 1, same_as))
    return Comparison(rows, list(_warnings(held)))


def _verdict(value: str | None, column: list[str | None]) -> str:
    if value is None:
        return "missing"
    return "same" if column.count(value) > 1 else "different" if len(column) - column.count(None) > 1 else "set"


def _others_with(name: str, environment: Environment, held: Mapping[Environment, Mapping[str, str]]) -> list[str]:
    """Return the other environments whose secret `name` has the value that this one's has."""
    if name not in held[environment]:
        return []
    return [other.slug for other in held if other != environment and held[other].get(name) == held[environment][name]]


def _warnings(held: Mapping[Environment, Mapping[str, str]]) -> Iterator[str]:
    for prod in (environment for environment in held if environment.tier == Tier.PROD):
        for lower in (environment for environment in held if environment.tier != Tier.PROD):
            if shared := [name for name, value in held[prod].items() if value in held[lower].values()]:
                yield f"{prod.slug} shares a secret with {lower.slug}: {', '.join(shared)}."
            if hosts := sorted(_hosts(prod) & _hosts(lower)):
                yield f"{prod.slug} shares a host with {lower.slug}: {', '.join(hosts)}."


def _hosts(environment: Environment) -> set[str]:
    urls = [value for value in environment.revision.section("vars").values() if values.is_url(value)]
    return {host for url in urls if (host := urlsplit(url).hostname)}
