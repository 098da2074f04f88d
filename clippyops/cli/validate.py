"""`clippyops validate`."""

import json
from contextlib import closing
from typing import TYPE_CHECKING

import click

from clippyops.cli import stored, terminal
from probes.core.errors import Refused
from probes.core.sandbox.launcher import Launcher

if TYPE_CHECKING:
    from probes.audit.actors import Actor
    from probes.environments.models import Environment
    from probes.runs.models import ProbeResult


@click.command()
@click.option("--env", "slug", metavar="SLUG", help="The environment to validate.")
@click.option("--all", "every", is_flag=True, help="Validate every environment that is on and configured.")
@click.option("--yes", is_flag=True, help="Confirm probing prod.")
@click.option("--json", "as_json", is_flag=True, help="Print the probe's result object, with `passed` and the checks.")
def validate(slug: str | None, every: bool, yes: bool, as_json: bool) -> None:
    """Check an environment from its settings to a whole reply, so that it can be exported.

    It gets a fresh token and sends a harmless prompt, once with the token and once without.
    With --all, prod is skipped unless you add --yes, and --json prints one object for them all.
    """
    if every == (slug is not None):
        raise click.UsageError("Give either --env SLUG or --all.")
    with closing(Launcher()) as launcher:
        launcher.prepare()
        if slug is None:
            passed = _validate_all(launcher, yes=yes, as_json=as_json)
        else:
            passed = _validate_one(launcher, slug, yes=yes, as_json=as_json)
    if not passed:
        raise SystemExit(1)


def _validate_one(launcher: Launcher, slug: str, *, yes: bool, as_json: bool) -> bool:
    result = _run(launcher, *stored.owner_and(slug), yes=yes)
    if as_json:
        click.echo(json.dumps(result))
    else:
        for check in result["rungs"]:
            terminal.show_check(check)
        terminal.show_card(result)
        terminal.say(
            f"Revision {result['revision']} of {result['environment']} {'passed' if result['passed'] else 'failed'}."
        )
    return _has_passed(result)


def _validate_all(launcher: Launcher, *, yes: bool, as_json: bool) -> bool:
    actor = stored.owner()
    from probes.environments import lookup

    results: list[ProbeResult] = []
    skipped: list[dict[str, str]] = []
    refused: list[dict[str, str]] = []

    def tell(mark: str, colour: str | None, slug: str, detail: str) -> None:
        if not as_json:
            terminal.say_marked(f"{mark:<8}", colour, f"{slug}: {detail}")

    for slug in list(lookup.in_use().values_list("slug", flat=True)):
        environment = lookup.environment(slug)  # it may have changed while the earlier ones ran
        if reason := _why_skipped(environment, yes=yes):
            skipped.append({"environment": slug, "reason": reason})
            tell("skipped", None, slug, reason)
            continue
        try:
            result = _run(launcher, actor, environment, yes=yes)
        except Refused as refusal:
            refused.append({"environment": slug, "reason": str(refusal)})
            tell("failed", "red", slug, str(refusal))
            continue
        results.append(result)
        if _has_passed(result):
            tell("passed", "green", slug, f"revision {result['revision']}")
        else:
            tell("failed", "red", slug, _why_failed(result))
        if not as_json:
            terminal.show_card(result)

    passes = sum(map(_has_passed, results))
    failures = len(results) - passes + len(refused)
    passed = passes > 0 and not failures
    if as_json:
        click.echo(json.dumps({"passed": passed, "results": results, "refused": refused, "skipped": skipped}))
    else:
        terminal.say(f"{passes} passed, {failures} failed, {len(skipped)} skipped.")
    if not (passes or failures):
        terminal.say("Nothing was validated.", colour="red", err=True)
    return passed


def _run(launcher: Launcher, actor: "Actor", environment: "Environment", *, yes: bool) -> "ProbeResult":
    from probes.runs.probes import start

    terminal.progress(f"Validating revision {environment.revision.number} of {environment.slug}…")
    return start.validate(actor, environment, start.Options(yes, launcher=launcher)).wait()


def _why_skipped(environment: "Environment", *, yes: bool) -> str:
    if environment.why_closed:
        return environment.why_closed
    if missing := environment.revision.missing:
        return f"No value yet for {', '.join(missing)}."
    if environment.tier == "prod" and not yes:
        return "It is a production environment. Add --yes to validate it."
    return ""


def _has_passed(result: "ProbeResult") -> bool:
    return result["passed"] and "not_stored" not in result


def _why_failed(result: "ProbeResult") -> str:
    failed = (f"{check['title']}: {check['detail']}" for check in result["rungs"] if check["state"] == "failed")
    return next(failed, result.get("not_stored") or "The validation did not finish.")
