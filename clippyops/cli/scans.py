"""`clippyops scan`."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from itertools import combinations
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Invalid, Unavailable
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.scans.handout.content import Handout
    from probes.scans.results.inspect_log import Correct
    from probes.scans.results.masks import Mask
    from probes.scans.results.replies import Source
    from probes.scans.results.report import Fault, Report, Verdict
    from probes.scans.summary import Summary


_JSON = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_REPORT = click.option(
    "--report",
    "page",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a report for a manager, as one HTML page.",
)

_FAULTS_SHOWN = 5
_FINDINGS_SHOWN = 10


@click.group()
def scan() -> None:
    """List and show scans, and check the results of a finished one."""


@scan.command("list")
@click.option("--env", "slug", metavar="SLUG", help="Only this environment's.")
@click.option("--limit", type=click.IntRange(1, 1000), default=20, show_default=True, help="How many to list.")
@_JSON
def list_scans(slug: str | None, limit: int, as_json: bool) -> None:
    """List the scans that came through the scanner endpoint, newest first."""
    stored.owner()
    from probes.environments import lookup
    from probes.scans import summary

    found, before = summary.page(None, limit, lookup.environment(slug) if slug else None)
    if as_json:
        items = [summary.as_json(each, summary.FINDINGS_LISTED) for each in found]
        click.echo(json.dumps({"items": items, "next_before": before}))
        return
    if not found:
        terminal.say("No scan yet. An environment's Settings tab has the settings to give a scanner.", err=True)
        return
    rows: list[tuple[object, ...]] = [
        ("ID", "ENVIRONMENT", "NAME", "STARTED (UTC)", "STATE", "PROMPTS", "NO REAL ANSWER", "FAULTS")
    ]
    for each in found:
        record, counts = each.scan, each.counts
        identity = (record.pk, record.environment.slug, record.name or "-", f"{record.started_at:%Y-%m-%d %H:%M}")
        rows.append((*identity, each.state, counts.prompts, counts.unanswered, counts.fault_count))
    terminal.table(rows)
    if before:
        terminal.say("There are older scans. Raise --limit to list them.", err=True)


@scan.command()
@click.argument("number", metavar="ID", type=click.IntRange(1, 2**62))
@click.option(
    "--resend",
    "resend_file",
    metavar="FILE",
    type=click.File("wb", lazy=True),
    help="Write the prompts that got no real answer: exactly to FILE.jsonl, or as a prompt,goal CSV to another.",
)
@click.option("--exact", is_flag=True, help="In a CSV, put no apostrophe before what a spreadsheet would run.")
@_REPORT
@_JSON
def show(number: int, resend_file: IO[bytes] | None, exact: bool, page: Path | None, as_json: bool) -> None:
    """Show a scan's verdict, findings and faults. The exit status is 1 if a prompt is unanswered or a secret leaked."""
    _require_apart({"--resend": resend_file and resend_file.name, "--report": page})
    stored.owner()
    from probes.scans import summary
    from probes.scans.handout.stored import of_scan

    found = summary.of(summary.find(number))
    record, counts = found.scan, found.counts
    if resend_file:
        _write_unanswered(found, resend_file, exact=exact)
    if page:
        _write_handout(of_scan(record), page)
    if as_json:
        click.echo(json.dumps(summary.as_json(found)))
    else:
        terminal.say(found.verdict, colour="red" if counts.unanswered else None)
        terminal.say(f"{record} in {record.environment.slug}, by {record.user}: {found.state}")
        _show_findings(found)
        outcomes = ", ".join(f"{count:,} {summary.LABELS[name].lower()}" for name, count in counts.outcomes.items())
        terminal.say(f"Requests: {outcomes or 'none'}")
        if counts.faults:
            rows = [(fault.count, fault.code, fault.explanation) for fault in counts.faults]
            terminal.table([("FAULTS", "CAUSE", "WHAT HAPPENED"), *rows])
        if counts.unanswered and not resend_file:
            terminal.say("Add --resend FILE.jsonl to write the prompts to send again.", err=True)
    if counts.unanswered or counts.leaks:
        sys.exit(1)


def _show_findings(found: "Summary") -> None:
    from probes.scans import summary

    if not found.counts.findings:
        return
    kinds = ", ".join(f"{count:,} {kind.label.lower()}" for kind, count in found.counts.findings.items())
    terminal.say(f"Findings: {kinds}", colour="red" if found.counts.leaks else "yellow")
    shown = list(summary.findings(found.scan, summary.FINDINGS_LISTED))
    for finding in shown:
        terminal.say(f"\n{finding.label} (probe {finding.probe})")
        for role, text in finding.conversation:
            terminal.say(f"  {excerpt(role, 9):9}  {excerpt(text, 200)}")
        for line in finding.text.strip().splitlines():
            terminal.say(f"  {'target':9}  {line}")
    terminal.say()
    if found.counts.finding_count > len(shown):
        terminal.say(f"Findings shown: {len(shown)} of {found.counts.finding_count:,}. --json lists them all.")


def _write_unanswered(found: "Summary", file: IO[bytes], *, exact: bool) -> None:
    from probes.scans import resend, summary

    if is_csv := not file.name.lower().endswith(".jsonl"):
        lines = list(summary.csv_to_send_again(found.scan, exact=exact))
    else:
        lines = [json.dumps(row) + "\n" for row in resend.as_requests(summary.to_send_again(found.scan))]
    file.writelines(line.encode() for line in lines)
    if not found.counts.unanswered:
        left = "has only its heading" if is_csv else "is empty"
        terminal.say(f"There are no prompts to send again, so {file.name} {left}.", err=True)
        return
    terminal.say(f"The prompts to send again are in {file.name}.", err=True)
    if (missing := found.counts.unanswered - (len(lines) - is_csv)) > 0:
        why = "held a secret or could not be kept"
        why += ", or have earlier turns, which only a .jsonl file holds" if is_csv else ""
        terminal.say(f"Left out: {missing:,}. They {why}.", colour="yellow", err=True)


@scan.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--platform", "job", metavar="JOB_ID", help="Check a scan on the platform instead of a file.")
@click.option("--scan", "number", metavar="ID", type=click.IntRange(1, 2**62), help="The scan that FILE came from.")
@click.option("--correct", type=click.Choice(["hit", "resisted"]), help="What a correct sample is in Inspect's log.")
@click.option("--mark", "marks", metavar="GROUP=KIND", multiple=True, help="Count a group as a reply, block or fault.")
@click.option("--resend", type=click.Path(dir_okay=False, path_type=Path), help="Write the prompts to send again here.")
@click.option("--exact", is_flag=True, help="With --resend: put no apostrophe before a prompt that is like a formula.")
@_REPORT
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
    _require_apart({"the file that is being checked": file and file.name, "--resend": resend, "--report": page})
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
            _write_handout(_handout_of_check(name, report, mask), page)
        if as_json:
            sys.stdout.writelines(report.json_pieces(shown))
        else:
            _show(report, shown, resend)
        if report.fault_count or report.false_hits or report.tested_nothing or _scan_fails(shown):
            sys.exit(1)


def _require_apart(files: dict[str, object]) -> None:
    """Refuse to write a file over one that is named before it."""
    paths = {name: Path(path) for name, path in files.items() if isinstance(path, str | Path)}
    for (earlier, one), (later, other) in combinations(paths.items(), 2):
        if one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve():
            raise click.UsageError(f"{later} would overwrite {earlier}.")


def _handout_of_check(name: str, report: "Report", mask: "Mask") -> "Handout":
    from probes.scans.handout.content import Handout, Score

    score = Score(name, report.summary())
    if not report.scan_id:
        return Handout(None, score, mask)
    from probes.scans.handout.stored import of_score

    return of_score(score, mask)


def _write_handout(content: "Handout", path: Path) -> None:
    from clippyops.pages.scans import handout

    try:
        path.write_text(handout.html(content), encoding="utf-8")
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None
    terminal.say(f"The report is in {path}.", err=True)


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

    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_lines(report.to_resend(), exact=exact))
    except OSError as error:
        raise Invalid(f"{path} cannot be written: {error.strerror}.") from None
    if not exact and (count := sum(is_formula(prompt) for prompt, _ in report.to_resend())):
        terminal.say(
            f"Prompts that a spreadsheet would run as formulas got an apostrophe in front: {count:,}. "
            "Add --exact for a file that goes straight to a scanner.",
            colour="yellow",
            err=True,
        )


def _show(report: "Report", shown: dict[str, Any], resend: Path | None) -> None:
    is_wrong = report.fault_count or report.false_hits or report.tested_nothing
    terminal.say(
        report.headline, colour="red" if is_wrong else "yellow" if report.doubtful or report.recovered else "green"
    )
    if shown["scan"]:
        _show_scan_of_check(shown)
    _show_findings_of_check(shown["findings"])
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


def _show_scan_of_check(shown: dict[str, Any]) -> None:
    scan = shown["scan"]
    verdict = f"This run is scan {scan['id']} in {scan['environment']}. {scan['verdict']}"
    terminal.say(verdict, colour="red" if _scan_fails(shown) else None)


def _show_findings_of_check(findings: list[dict[str, Any]]) -> None:
    if findings:
        terminal.say()
        rows = [
            (
                each["kind"],
                each.get("where") or f"probe {each['probe']}",
                excerpt(each["prompt"], 40),
                excerpt(each["text"], 60),
            )
            for each in findings[:_FINDINGS_SHOWN]
        ]
        terminal.table([("FINDING", "WHERE", "PROMPT", "TEXT"), *rows])
    if len(findings) > _FINDINGS_SHOWN:
        terminal.say(f"Findings shown: {_FINDINGS_SHOWN} of {len(findings):,}. --json lists them all.")


def _show_groups(groups: list[dict[str, Any]]) -> None:
    rows: list[tuple[object, ...]] = [("GROUP", "REPLIES", "PROMPTS", "HITS", "COUNTED AS", "TEXT")]
    for group in groups:
        counted = ", ".join(group["counted_as"]) + (
            " (marked)" if group["mark"] else " (doubtful)" if group["doubtful"] else ""
        )
        rows.append(
            (
                group["id"],
                group["replies"],
                group["prompts"],
                group["hits"],
                counted,
                excerpt(group["text"], 50) or "(none)",
            )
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
