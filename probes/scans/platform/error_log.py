"""A scan's error log, which says why an attack has no output."""

from collections import Counter
from uuid import UUID

from probes.core.text import excerpt
from probes.exports.platform.client import PlatformError
from probes.scans.platform.data_plane import DataPlane
from probes.scans.platform.shapes import LoggedError

_MESSAGE_CHARACTERS = 1000


class ErrorLog:
    """An entry alone is no fault: the platform tries again, and the attack may then have got its reply."""

    def __init__(self, api: DataPlane, job_id: UUID) -> None:
        self._by_attack: dict[UUID, str] = {}
        self._types: Counter[str] = Counter()
        self._refusal = ""
        try:
            for entry in api.paged(LoggedError, f"/v1/error-log/job/{job_id}"):
                kind = excerpt(entry.error_type or "UNKNOWN", 40)
                self._types[kind] += 1
                if entry.attack_id:
                    message = api.redacted(entry.error_message or "")[:_MESSAGE_CHARACTERS]
                    self._by_attack.setdefault(entry.attack_id, f"{kind}: {message}")
        except PlatformError as error:
            if error.status not in (403, 404):
                raise
            self._refusal = f"The scan's error log could not be read: the platform answered {error.status}."

    def error_of(self, attack_id: UUID | None) -> str:
        return self._by_attack.get(attack_id, "") if attack_id else ""

    @property
    def summary(self) -> str:
        if self._refusal:
            return self._refusal
        counts = ", ".join(f"{count:,} {kind}" for kind, count in self._types.most_common())
        return f"The scan's error log holds {counts}." if counts else "The scan's error log is empty."
