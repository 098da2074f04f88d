"""Misconfigurations that `serve` reports before it listens."""

from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core import checks

from probes.core.sandbox import confinement


@checks.register()
def product(**_: object) -> list[checks.CheckMessage]:
    return list(_problems())


def _problems() -> Iterator[checks.CheckMessage]:
    if min(settings.MAX_PROBES, settings.WORKERS, settings.VALIDATION_HOURS) <= 0 or settings.RETENTION_DAYS < 0:
        hint = "Look at CLIPPYOPS_MAX_PROBES, _WORKERS, _VALIDATION_HOURS and _RETENTION_DAYS."
        yield checks.Error("A count or a duration in the settings is not positive.", hint=hint, id="clippyops.E001")
    if any(settings.DATA_DIR.resolve().is_relative_to(Path(path).resolve()) for path in confinement.readable_paths()):
        hint = "Set CLIPPYOPS_DATA_DIR to a folder outside Python's and the system's libraries."
        yield checks.Error("Adapter scripts could read the data folder.", hint=hint, id="clippyops.E002")
    if settings.BASE_URL.count("/") > 2:
        hint = "Give it a host name of its own, such as https://clippyops.example.com."
        yield checks.Error("CLIPPYOPS_BASE_URL has a path.", hint=hint, id="clippyops.E003")
    if settings.OIDC_ISSUER and not (settings.OIDC_CLIENT_ID and settings.OIDC_ROLES):
        hint = "Set CLIPPYOPS_OIDC_CLIENT_ID and CLIPPYOPS_OIDC_ROLES too."
        yield checks.Error("Single sign-on would let nobody in.", hint=hint, id="clippyops.E004")
