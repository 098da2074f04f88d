"""What a turn needs from storage. Each thing is read when it is first needed, so probes that share it read it once."""

from collections.abc import Mapping, Sequence
from functools import cache

from probes.core.diagnosis.verdict import Outcome
from probes.core.scripts.script import Script
from probes.core.turn.attempts import Turn
from probes.core.turn.tokens import Auth, redactor_for
from probes.core.wire.redaction import Redactor
from probes.db.transactions import optional
from probes.environments.models import Environment, Revision
from probes.environments.tokens import StoredIssuedTokens
from probes.runs.models import Kind, Probe, Validation
from probes.runs.probes import tokens


class Supplies:
    def __init__(
        self, environment: Environment, kind: Kind = Kind.PROBE, scan: int | None = None, draft: Script | None = None
    ) -> None:
        revision = environment.revision
        self.config = cache(lambda: revision.config(draft))
        self.issued = _IssuedTokens(revision)
        self.last_accepted = cache(lambda: tokens.last_accepted(environment, self.config().vars))
        self.expects_counts = cache(lambda: not draft and _expects_counts(revision, kind, scan))
        self._taught: tuple[object, Redactor] | None = None  # after what it was taught

    def redactor_for(self, secrets: Mapping[str, str], issued: Sequence[Auth]) -> Redactor:
        taught = self._taught
        if not taught or taught[0] != (secrets, issued):
            taught = self._taught = (secrets, issued), redactor_for(secrets, issued)
        return taught[1].copy()

    def forget_what_changed(self, turn: Turn) -> None:
        """Call this once the turn is stored."""
        if turn.result["outcome"] != Outcome.OK:
            return
        if tokens.newly_accepted(turn):
            self.last_accepted.cache_clear()
        if self.expects_counts.cache_info().currsize and self.expects_counts() != bool(turn.result["usage"]):
            self.expects_counts.cache_clear()


class _IssuedTokens:
    def __init__(self, revision: Revision) -> None:
        self._stored = StoredIssuedTokens(revision)
        self._read = cache(self._stored.read)

    @optional(())
    def unexpired(self) -> Sequence[Auth]:
        return self._read()

    def keep(self, auth: Auth, seconds: float) -> None:
        self._stored.keep(auth, seconds)
        self._read.cache_clear()


@optional(False)
def _expects_counts(revision: Revision, kind: Kind, scan: int | None) -> bool:
    """Whether the validated reply had token counts. With no validation, a scan goes by its last whole reply.

    A validation goes by the last one even if it failed, so a target that has stopped counting passes the next.
    """
    validations = Validation.objects.filter(
        revision__environment=revision.environment_id, revision__version__adapter=revision.version.adapter_id
    )
    if kind != Kind.VALIDATION:
        validations = validations.filter(passed=True)
    result = validations.values_list("probe__record__result", flat=True).first()
    if result is None and scan:
        whole = Probe.objects.filter(scan=scan, revision=revision, outcome=Outcome.OK).order_by("-id")
        result = whole.values_list("record__result", flat=True).first()
    return bool(result and result["usage"])
