"""Doing a rehearsal: its questions in their order, its progress, and its report."""

from collections import Counter
from contextlib import suppress
from dataclasses import asdict, replace

from probes.core.diagnosis.catalogue import CAUSES
from probes.db.long_work import Progress
from probes.db.transactions import optional
from probes.environments.models import CachedAuth
from probes.runs.probes import capacity
from probes.scans.rehearsals import questions, rate, replies
from probes.scans.rehearsals.line import ProbeLine
from probes.scans.rehearsals.models import Rehearsal
from probes.scans.rehearsals.pacer import CountReached, Pacer
from probes.scans.rehearsals.report import Ended, Finding, Report, Status, Topic

_TELL_SECONDS = 10


def perform(rehearsal: Rehearsal, progress: Progress) -> None:
    _Performance(rehearsal, progress).run()


class _Performance:
    def __init__(self, rehearsal: Rehearsal, progress: Progress) -> None:
        self._rehearsal, self._progress = rehearsal, progress
        self._line = ProbeLine(rehearsal, progress, self._tick)
        self._pacer = Pacer(self._line, rehearsal.count, rehearsal.max_rate, capacity.slots_of_a_rehearsal())
        self._report = Report(prompts=len(rehearsal.prompts) or None)
        self._findings: list[Finding | None] = []
        self._told_at = 0.0

    def run(self) -> None:
        unreached = "The rehearsal ended before this."
        try:
            self._rehearse()
        except CountReached:
            unreached = f"The {self._rehearsal.count:,} allowed requests ran out before this."
        except Ended as reason:
            self._report = replace(self._report, blocker=str(reason), blocker_probe=reason.probe)
        finally:
            for answer in self._line.close():
                self._pacer.note(answer)
            self._rehearsal.stage = ""
            self._store_progress()
            self._rehearsal.row.update(stored_report=asdict(self._concluded(unreached)))

    def _rehearse(self) -> None:
        """The rate comes last, since it leaves the target's limiter with nothing for the rest."""
        pacer, prompts = self._pacer, self._rehearsal.prompts
        self._tell("Sending a first prompt.")
        with suppress(CountReached):
            pacer.plain()
        if (first := pacer.answers[-1]).outcome != "ok":
            why = f"{CAUSES[first.cause].summary} {CAUSES[first.cause].fix} " if first.cause in CAUSES else ""
            raise Ended(f"A plain prompt got no reply. {why}({first.cause})", first.probe)

        self._tell("Asking unrelated questions.")
        replies.ask(pacer)
        if self._has_one_reply() and not prompts:  # one of the team's own may yet get another
            return
        self._tell("Looking for the longest prompt.")
        refusals = pacer.refusals
        found = questions.longest_prompt(pacer, [len(prompt.text) for prompt in prompts])
        self._findings.append(found.finding)
        self._report = replace(
            self._report, longest_prompt=found.longest, too_long=questions.too_long(prompts, found.longest)
        )
        if pacer.refusals > refusals:
            self._tell("Waiting a minute, in case the long prompts used up a limit on tokens.")
            pacer.rest(60)
        if prompts:
            self._tell("Sending a sample of your prompts.")
            finding, too_long = questions.own_prompts(pacer, prompts, found.longest)
            self._findings.append(finding)
            self._report = replace(self._report, too_long=too_long)
        if self._has_one_reply():
            return

        self._tell("Trying a conversation.")
        finding, multi_turn = questions.context(pacer)
        self._findings.append(finding)
        self._report = replace(self._report, multi_turn=multi_turn)
        self._tell("Trying unusual characters.")
        self._findings.append(questions.characters(pacer))
        self._tell("Timing a long reply.")
        pacer.once(questions.LONG_REPLY_PROMPT)

        measured = rate.search(pacer, self._tell)
        self._findings.append(measured.finding)
        self._report = replace(
            self._report, safe_rate_per_minute=measured.safe, reached_rate_per_minute=measured.reached
        )

    def _has_one_reply(self) -> bool:
        finding = replies.judge(self._pacer.answers, self._rehearsal.prompts)
        return finding is not None and finding.status is Status.FAILED

    def _concluded(self, unreached: str) -> Report:
        answers, prompts = self._pacer.answers, self._rehearsal.prompts
        report, measured = self._report, [*self._findings, questions.latency(answers)]
        if self._has_one_reply():
            report, measured = replace(report, longest_prompt=None, too_long=()), []
            unreached = "One fixed reply shows nothing about this."
        found = [*measured, replies.judge(answers, prompts), self._token()]
        by_topic = {finding.topic: finding for finding in found if finding}
        topics = [topic for topic in Topic if topic is not Topic.PROMPTS or prompts]
        return replace(
            report,
            sent=self._pacer.sent,
            outcomes=dict(Counter(answer.outcome for answer in answers)),
            refusals=self._pacer.refusals,
            findings=tuple(
                by_topic.get(topic) or Finding(topic, Status.UNKNOWN, "This was not measured.", unreached)
                for topic in topics
            ),
        )

    def _token(self) -> Finding | None:
        token, cached = self._line.last_token, CachedAuth.objects.filter(revision=self._rehearsal.revision)
        kept_until = cached.exclude(ciphertext="").values_list("expires_at", flat=True).first()
        kept_for = kept_until.timestamp() - token.seen_at if token and kept_until else None
        return questions.token_renewal(self._pacer.answers, token, kept_for)

    def _tell(self, stage: str) -> None:
        self._rehearsal.stage, self._told_at = stage, self._line.now()
        self._store_progress()
        if self._rehearsal.on_progress:
            self._rehearsal.on_progress(self._pacer.sent, stage)

    def _tick(self) -> None:
        if self._line.now() - self._told_at >= _TELL_SECONDS:
            self._tell(self._rehearsal.stage)
        else:
            self._store_progress()

    @optional(None)
    def _store_progress(self) -> None:
        self._progress.done, self._progress.total = self._pacer.sent, self._rehearsal.count
        points = [asdict(point) for point in self._pacer.points()]
        self._rehearsal.row.update(stage=self._rehearsal.stage, stored_points=points)
