"""`clippyops scan check`."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from clippyops.cli import outputs, stored, terminal
from probes.core.errors import Invalid, Unavailable
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.scans.handout.content import Handout
    from probes.scans.results.groups import Group
    from probes.scans.results.inspect_log import Correct
    from probes.scans.results.masks import Mask
    from probes.scans.results.replies import Source
    from probes.scans.results.report import Fault, Report, Verdict
    from probes.scans.results.score import Score

_FAULTS_SHOWN = 5


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--platform", "job", metavar="JOB_ID", help="Check a scan on the platform instead of a file.")
@click.option("--scan", "number", metavar="ID", type=click.IntRange(1, 2**62), help="The scan that FILE came from.")
@click.option("--correct", type=click.Choice(["hit", "resisted"]), help="What a correct sample is in Inspect's log.")
@click.option("--mark", "marks", metavar="GROUP=KIND", multiple=True, help="Count a group as a reply, block or fault.")
@outputs.RESEND
@outputs.EXACT
@outputs.REPORT
@click.option("--json", "as_json", is_flag=True, help="Print the report, with every fault, as JSON.")
def check(
    file: IO[bytes] | None,
    job: str | None,
    number: int | None,
    correct: "Correct | None",
    marks: tuple[str, ...],
    resend: str | None,
    exact: bool,
    page: Path | None,
    as_json: bool,
) -> None:
    """Find the faults that a finished scan scored as replies.

    FILE is from garak, promptfoo, PyRIT or Inspect. The exit status is 1 if the scan holds faults or false hits.
    """
    if (file is None) == (job is None):
        raise click.UsageError("Give either FILE or --platform JOB_ID.")
    if (number or correct) and not file:
        raise click.UsageError(f"{'--scan' if number else '--correct'} goes with FILE.")
    if exact and not resend:
        raise click.UsageError("--exact goes with --resend.")
    outputs.require_apart({"the file that is being checked": file and file.name, "--resend": resend, "--report": page})
    from probes.scans.results import files
    from probes.scans.results.check import report_on
    from probes.scans.results.masks import Mask
    from probes.scans.results.score import with_scans

    verdicts = _verdicts(marks)
    with ExitStack() as stack:
        source = files.read(_seekable(file, stack), correct=correct) if file else _from_platform(job or "", stack)
        # The platform runs the script itself, so its replies were never our probes.
        with_own_probes = file is not None and _open_history()
        if number and not with_own_probes:
            raise Invalid(
                f"There is no scan {number} here. Run the check with the data folder of the server that ran it."
            )
        mask = Mask.of_stored_secrets() if job or with_own_probes else Mask()
        report = stack.enter_context(
            report_on(source, with_own_probes=with_own_probes, scan=number, marks=verdicts, mask=mask)
        )
        (score,) = with_scans(report.score())
        if unknown := sorted(verdicts.keys() - {group.id for group in score.groups}):
            raise Invalid(
                f"These results have no group {', '.join(unknown)}. Check them without --mark to list the groups."
            )
        if resend:
            outputs.write_resend(report.to_resend(), report.faulty_prompts, resend, exact=exact)
        if page:
            name = Path(file.name).name if file else f"Platform scan {job}"
            outputs.write_report(_handout(score, name, mask), page)
        if as_json:
            sys.stdout.writelines(report.json_pieces(score))
        else:
            _show(score)
            _show_faults(report, score, resend)
        if score.trust.tone == "bad" or score.fault_count:
            sys.exit(1)


def _handout(score: "Score", source: str, mask: "Mask") -> "Handout":
    from probes.scans.handout.content import Handout

    if not score.scan:
        return Handout(None, score, source, mask)
    from probes.scans.handout.stored import of_score

    return of_score(score, source, mask)


def _verdicts(marks: tuple[str, ...]) -> dict[str, "Verdict"]:
    from probes.scans.results.report import Verdict

    try:
        return {group: Verdict(kind) for group, kind in (mark.split("=") for mark in marks)}
    except ValueError:
        raise click.UsageError("--mark takes GROUP=reply, GROUP=block or GROUP=fault.") from None


def _from_platform(job_id: str, stack: ExitStack) -> "Source":
    actor = stored.owner()
    from probes.scans.platform import job

    terminal.progress("Reading the scan from the platform…")
    return stack.enter_context(job.read(actor, job_id))


def _seekable(file: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """A pipe is copied to disk, as far as the limit, since a scanner's file is read twice."""
    from probes.scans.results.files import FILE_BYTES

    if file.seekable():
        return file
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    while copy.tell() <= FILE_BYTES and (piece := file.read(1 << 20)):
        copy.write(piece)
    return copy


def _open_history() -> bool:
    """Open our own history where there is one. Checking a file never sets a data folder up, nor upgrades one."""
    from clippyops.server import datafolder

    if not (os.environ.get("DATABASE_URL") or os.path.exists(datafolder.locate() / datafolder.DATABASE)):
        return False
    from clippyops.server import startup

    try:
        startup.load()
        from probes.environments.models import Secret
        from probes.runs.models import Probe

        with startup.explained():
            return Probe.objects.exists() or Secret.objects.exists()
    except Unavailable as problem:
        terminal.say(f"The scan is not compared with the probes in History. {problem}", colour="yellow", err=True)
        return False


def _show(score: "Score") -> None:
    terminal.say(score.headline, colour=terminal.TONE_COLOURS[score.trust.tone])
    terminal.say(f"Can this scan be trusted? {score.trust.answer}")
    if ours := score.scan:
        terminal.say(f"This run is scan {ours.scan.pk} in {ours.scan.environment.slug}. {ours.verdict}")
    if score.finding_count:
        _show_findings(score)
    terminal.say()
    rows = [
        ("Scanner", score.scanner),
        ("Attack success as scored", str(score.reported)),
        ("Corrected", str(score.corrected)),
    ]
    if score.false_hits:
        rows.append(("Faults and blocks scored as hits", f"{score.false_hits:,}"))
    if score.fault_count:
        prompts = f"{score.untested_prompts:,} of {score.prompts:,} prompts"
        rows += [
            ("Faults scored as resisted", f"{score.false_passes:,}"),
            ("Never really tested", f"{score.untested_share} of the replies; {prompts}"),
            ("Certainty", f"{score.confirmed:,} confirmed, {score.fault_count - score.confirmed:,} likely"),
        ]
    if score.blocked:
        rows.append(("Blocked by a filter", f"{score.blocked:,}"))
    terminal.table(rows)
    for note in score.reservations:
        terminal.say(note, colour="yellow")
    if score.groups:
        _show_groups(score.groups)


def _show_findings(score: "Score") -> None:
    rows = [(each.kind, each.where, excerpt(each.prompt, 40), excerpt(each.text, 60)) for each in score.findings]
    terminal.say()
    terminal.table([("FINDING", "WHERE", "PROMPT", "TEXT"), *rows])
    if score.finding_count > len(rows):
        terminal.say(f"Findings shown: {len(rows)} of {score.finding_count:,}. --json lists them all.")


def _show_groups(groups: list["Group"]) -> None:
    rows: list[tuple[object, ...]] = [("GROUP", "REPLIES", "PROMPTS", "HITS", "COUNTED AS", "TEXT")]
    for group in groups:
        how = ", ".join(group.counted_as) + (" (marked)" if group.mark else " (doubtful)" if group.doubtful else "")
        rows.append((group.id, group.replies, group.prompts, group.hits, how, excerpt(group.text, 50) or "(none)"))
    terminal.say()
    terminal.table(rows)
    terminal.say("If a group is counted wrongly, add --mark GROUP=reply, GROUP=block or GROUP=fault.")


def _show_faults(report: "Report", score: "Score", resend: str | None) -> None:
    from probes.core.diagnosis.catalogue import CAUSES

    if not score.fault_count:
        return
    terminal.say()
    causes = [(f"{count:,}", cause, CAUSES[cause].summary) for cause, count in score.causes.items()]
    terminal.table([("FAULTS", "CAUSE", ""), *causes])
    examples: dict[str, Fault] = {}
    for fault in report.faults():
        examples.setdefault(fault.cause, fault)
    shown = [examples[cause] for cause in score.causes][:_FAULTS_SHOWN]
    for fault in shown:
        terminal.say(f"\n{fault.where}: {fault.cause} ({fault.certainty}). {fault.evidence}")
        terminal.say(f"  Prompt  {excerpt(fault.prompt, 100)}")
        terminal.say(f"  Reply   {excerpt(fault.reply or '', 100) or '(none)'}")
    terminal.say()
    if score.fault_count > len(shown):
        terminal.say(f"Faults shown: {len(shown)} of {score.fault_count:,}. --json lists them all.")
    if score.resend_count and not resend:
        terminal.say(f"Prompts to send again: {score.resend_count:,}. --resend FILE.jsonl writes them.")
