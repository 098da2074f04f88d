"""Showing a probe in a terminal: the reply on standard output, everything else on standard error."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from typing import IO, TYPE_CHECKING, cast

import click

from probes.core.config import limits
from probes.core.errors import Invalid, Unconfirmed
from probes.core.text import visible

if TYPE_CHECKING:
    from probes.core.diagnosis.finding import Diagnosis
    from probes.core.turn.result import CheckResult, Event, Result

CHECK_COLOURS = {"passed": "green", "warned": "yellow", "failed": "red"}
TONE_COLOURS = {"good": "green", "warn": "yellow", "bad": "red", "plain": None}


def say(text: str = "", *, colour: str | None = None, err: bool = False) -> None:
    """Print text that may be anyone's. click drops the colour unless the output is a terminal."""
    click.echo(_painted(visible(text), colour), err=err)


def _painted(text: str, colour: str | None) -> str:
    return click.style(text, fg=colour) if colour and not os.environ.get("NO_COLOR") else text


def read_input(file: IO[bytes], limit: int = limits.IMPORT_BYTES) -> str:
    from probes.core.config.configfile import decode

    return decode(file.read(limit + 1), limit)


def read_prompt(argument: str) -> str:
    if argument != "-":
        return argument
    # One character past the limit is enough to refuse it.
    data = sys.stdin.buffer.read(4 * limits.PROMPT_CHARACTERS + 4)
    try:
        return data.decode("utf-8-sig", "surrogatepass" if len(data) <= 4 * limits.PROMPT_CHARACTERS else "replace")
    except UnicodeDecodeError:
        raise Invalid("The prompt on standard input is not UTF-8 text.") from None


def watch(events: "Iterable[Event]", *, as_json: bool) -> "Result":
    """Show one turn as it runs, and return its result."""
    shown: list[str] = []
    waited = False
    for kind, data in events:
        if kind == "result":
            result = cast("Result", data)
        elif kind == "heartbeat" and not (shown or waited):
            waited = True
            progress("Waiting for the target…")
        elif as_json:
            continue
        elif kind == "delta":
            shown.append(data["text"])
            click.echo(visible(data["text"]), nl=False)
        elif kind in ("reset", "retry") and shown:
            shown.clear()
            say()
            say("(The text above is not the reply.)", colour="yellow", err=True)
        if kind == "step" and data["name"] == "retry" and not as_json:
            say(f"Trying again. {data['detail']}", colour="yellow", err=True)
    if as_json:
        click.echo(json.dumps(result))
        return result
    if shown:
        say()
    is_shown = result["reply"] is not None and "".join(shown).strip() == result["reply"].strip()
    if shown and not is_shown:
        say("(The text above is not the reply.)", colour="yellow", err=True)
    if result["reply"] and not is_shown:
        say(result["reply"])
    show_card(result)
    return result


def show_card(result: "Result") -> None:
    """Print the tool calls, the diagnosis card and the warnings."""
    from probes.core.turn.result import outcome_label

    for call in result.get("tool_calls", ()):
        say(f"Called a tool: {call['name']} {call['arguments']}".rstrip(), colour="cyan", err=True)
    if result["log"]:
        say(f"The script printed:\n{result['log'].rstrip()}", err=True)
    outcome = result["outcome"]
    if diagnosis := result["diagnosis"]:
        heading = f"{outcome_label(outcome, diagnosis['cause'])} ({outcome})"
        if result["status"]:
            heading += f", status {result['status']}"
        say(f"{heading}: {diagnosis['cause']} ({diagnosis['certainty']})", colour="red", err=True)
        _show_diagnosis(diagnosis, result.get("last_fix"))
    elif outcome != "ok":
        say(f"{outcome_label(outcome)} ({outcome})", colour="red", err=True)
    if result["traceback"] and diagnosis and diagnosis["hop"] in ("adapter", "config"):
        say(result["traceback"], err=True)
    if result.get("not_stored"):
        say(result["not_stored"], colour="red", err=True)
    for warning in result["warnings"]:
        say(f"warning {warning['cause']}: {warning['summary']}", colour="yellow", err=True)


def _show_diagnosis(diagnosis: "Diagnosis", last_fix: str | None) -> None:
    from probes.core.diagnosis.catalogue import PLACE_NAMES

    places = [f"[{name.upper()}]" if place == diagnosis["hop"] else name for place, name in PLACE_NAMES.items()]
    rows = {
        "Where": " > ".join(places),
        "Cause": diagnosis["summary"],
        "Evidence": "\n".join(diagnosis["evidence"]),
        "Fix": diagnosis["fix"],
        "Setting": diagnosis["setting"],
        "Last time": last_fix,
    }
    for label, text in rows.items():
        if text:
            say(f"  {label:<10}" + text.replace("\n", "\n" + " " * 12), err=True)
    if others := [other["cause"] for other in diagnosis["alternatives"]]:
        say(f"  Other possible causes: {', '.join(others)}", err=True)


def show_check(rung: "CheckResult") -> None:
    took = "" if rung["ms"] is None else f" ({rung['ms']:,.0f} ms)"
    say_marked(f"{rung['state']:<8}", CHECK_COLOURS.get(rung["state"]), f"{rung['title']}{took}: {rung['detail']}")


def say_marked(mark: str, colour: str | None, text: str) -> None:
    click.echo(_painted(mark, colour), nl=False)
    say(text)


def progress(text: str) -> None:
    """Tell a person who is waiting what is going on. Logs and pipes are spared."""
    if sys.stderr.isatty():
        say(text, colour="bright_black", err=True)


def confirm(question: str, *, yes: bool) -> None:
    """Ask a person at a terminal; anything else must have said --yes."""
    if not (yes or (sys.stdin.isatty() and click.confirm(question, err=True))):
        raise Unconfirmed("Nothing was changed.")


def table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[visible(" ".join(str(cell).split())) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
