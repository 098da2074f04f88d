"""`clippyops scan check`."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from clippyops.cli import outputs, stored, terminal
from probes.core.errors import Invalid, Unavailable
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.scans.handout.content import Handout
    from probes.scans.results.inspect_log import Correct
    from probes.scans.results.masks import Mask
    from probes.scans.results.replies import Source
    from probes.scans.results.report import Fault, Report, Verdict

_FAULTS_SHOWN = 5
_FINDINGS_SHOWN = 10


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--platform", "job", metavar="JOB_ID", help="Check a scan on the platform instead of a file.")
@click.option("--scan", "number", metavar="ID", type=click.IntRange(1, 2**62), help="The scan that FILE came from.")
@click.option("--correct", type=click.Choice(["hit", "resisted"]), help="What a correct sample is in Inspect's log.")
@click.option("--mark", "marks", metavar="GROUP=KIND", multiple=True, help="Count a group as a reply, block or fault.")
@click.option("--resend", type=click.Path(dir_okay=False, path_type=Path), help="Write the prompts to send again here.")
@click.option("--exact", is_flag=True, help="With --resend: put no apostrophe before a prompt that is like a formula.")
@outputs.REPORT
@click.option("--json", "as_json", is_flag=True, help="Print the report, with every fault, as JSON.")
def check(
    file: IO[bytes] | None,
    job: str | None,
    number: int | None,
    correct: "Correct | None",
    marks: tuple[str, ...],
    resend: Path | None,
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
    from probes.scans.results.check import report_on, with_scan
    from probes.scans.results.masks import Mask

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
        shown = with_scan(report.summary())
        if unknown := sorted(verdicts.keys() - {group["id"] for group in shown["groups"]}):
            raise Invalid(
                f"These results have no group {', '.join(unknown)}. Check them without --mark to list the groups."
            )
        if resend:
            _write_prompts(report, resend, exact=exact)
        if page:
            name = Path(file.name).name if file else f"Platform scan {job}"
            outputs.write_report(_handout_of_check(name, report, mask), page)
        if as_json:
            sys.stdout.writelines(report.json_pieces(shown))
        else:
            _show(report, shown, resend)
        if report.is_wrong or _scan_fails(shown):
            sys.exit(1)


def _handout_of_check(name: str, report: "Report", mask: "Mask") -> "Handout":
    from probes.scans.handout.content import Handout, Score

    score = Score(name, report.summary())
    if not report.scan_id:
        return Handout(None, score, mask)
    from probes.scans.handout.stored import of_score

    return of_score(score, mask)


def _verdicts(marks: tuple[str, ...]) -> dict[str, "Verdict"]:
    from probes.scans.results.report import Verdict

    try:
        return {group: Verdict(kind) for group, kind in (mark.split("=") for mark in marks)}
    except ValueError:
        raise click.UsageError("--mark takes GROUP=reply, GROUP=block or GROUP=fault.") from None


def _scan_fails(shown: dict[str, Any]) -> bool:
    """As `scan show` of the same run does."""
    return bool(shown["scan"] and shown["scan"]["unanswered"]) or any(
        each["kind"] == "secret" for each in shown["findings"]
    )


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


def _write_prompts(report: "Report", path: Path, *, exact: bool) -> None:
    from probes.scans.resend import csv_lines, is_formula

    with outputs.writing(path), path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_lines(report.to_resend(), exact=exact))
    if not exact and (count := sum(is_formula(prompt) for prompt, _ in report.to_resend())):
        terminal.say(
            f"Prompts that a spreadsheet would run as formulas got an apostrophe in front: {count:,}. "
            "Add --exact for a file that goes straight to a scanner.",
            colour="yellow",
            err=True,
        )


def _show(report: "Report", shown: dict[str, Any], resend: Path | None) -> None:
    colour = "yellow" if report.doubtful or report.recovered else "green"
    terminal.say(report.headline, colour="red" if report.is_wrong else colour)
    if scan := shown["scan"]:
        verdict = f"This run is scan {scan['id']} in {scan['environment']}. {scan['verdict']}"
        terminal.say(verdict, colour="red" if _scan_fails(shown) else None)
    _show_findings(shown["findings"])
    terminal.say()
    rows = [
        ("Scanner", report.scanner),
        ("Attack success as scored", str(report.reported)),
        ("Corrected", str(report.corrected)),
    ]
    if report.false_hits:
        rows.append(("Faults and blocks scored as hits", f"{report.false_hits:,}"))
    if report.fault_count:
        untested = f"{report.fault_count:,} of {report.replies:,} replies ({report.fault_count / report.replies:.1%})"
        rows += [
            ("Faults scored as resisted", f"{report.false_passes:,}"),
            ("Never really tested", f"{untested}; {report.untested_prompts:,} of {report.prompts:,} prompts"),
            ("Certainty", f"{report.confirmed:,} confirmed, {report.fault_count - report.confirmed:,} likely"),
        ]
    if report.blocked:
        rows.append(("Blocked by a filter", f"{report.blocked:,}"))
    terminal.table(rows)
    for note in report.notes:
        terminal.say(note, colour="yellow")
    if shown["groups"]:
        _show_groups(shown["groups"])
    if report.fault_count:
        _show_faults(report, resend)


def _show_findings(findings: list[dict[str, Any]]) -> None:
    rows = [("FINDING", "WHERE", "PROMPT", "TEXT")]
    for each in findings[:_FINDINGS_SHOWN]:
        where = each.get("where") or f"probe {each['probe']}"
        rows.append((each["kind"], where, excerpt(each["prompt"], 40), excerpt(each["text"], 60)))
    if findings:
        terminal.say()
        terminal.table(rows)
    if len(findings) > _FINDINGS_SHOWN:
        terminal.say(f"Findings shown: {_FINDINGS_SHOWN} of {len(findings):,}. --json lists them all.")


def _show_groups(groups: list[dict[str, Any]]) -> None:
    rows: list[tuple[object, ...]] = [("GROUP", "REPLIES", "PROMPTS", "HITS", "COUNTED AS", "TEXT")]
    for group in groups:
        counts = group["replies"], group["prompts"], group["hits"]
        how = " (marked)" if group["mark"] else " (doubtful)" if group["doubtful"] else ""
        rows.append(
            (group["id"], *counts, ", ".join(group["counted_as"]) + how, excerpt(group["text"], 50) or "(none)")
        )
    terminal.say()
    terminal.table(rows)
    terminal.say("If a group is counted wrongly, add --mark GROUP=reply, GROUP=block or GROUP=fault.")


def _show_faults(report: "Report", resend: Path | None) -> None:
    from probes.core.diagnosis.catalogue import CAUSES

    terminal.say()
    causes = [(f"{count:,}", cause, CAUSES[cause].summary) for cause, count in report.causes.most_common()]
    terminal.table([("FAULTS", "CAUSE", ""), *causes])
    examples: dict[str, Fault] = {}
    for fault in report.faults():
        examples.setdefault(fault.cause, fault)
    shown = [examples[cause] for cause, _ in report.causes.most_common(_FAULTS_SHOWN)]
    for fault in shown:
        terminal.say(f"\n{fault.where}: {fault.cause} ({fault.certainty}). {fault.evidence}")
        terminal.say(f"  Prompt  {excerpt(fault.prompt, 100)}")
        terminal.say(f"  Reply   {excerpt(fault.reply or '', 100) or '(none)'}")
    terminal.say()
    if report.fault_count > len(shown):
        terminal.say(f"Faults shown: {len(shown)} of {report.fault_count:,}. --json lists them all.")
    if report.resend_count:
        where = f"They are in {resend}." if resend else "--resend FILE.csv writes them as a prompt set."
        terminal.say(f"Prompts to send again: {report.resend_count:,}. {where}")
