"""`clippyops adapter new`."""

import sys
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from clippyops.cli import stored, terminal
from probes.core.config import limits
from probes.core.errors import Invalid, Refused
from probes.core.text import excerpt

if TYPE_CHECKING:
    from probes.audit.actors import Actor
    from probes.core.capture.draft import Draft
    from probes.core.capture.known_app import KnownApp, Question
    from probes.core.capture.request.blueprint import Role

_FIELDS_OFFERED = 8
_HEADERS_NAMED = 3


@click.command()
@click.argument("name")
@click.option("--url", metavar="URL", help="The chatbot's address, which is asked what it is.")
@click.option("--from", "file", type=click.File("rb"), help="curl, PowerShell, HTTP, HAR, Burp, garak or promptfoo.")
@click.option("--prompt", default="", help="What you typed into the chat when you captured the request.")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="A var or secret. KEY=- reads standard input.")
@click.option("--own-script", is_flag=True, help="Write a script from the capture even if a bundled adapter fits.")
@click.option("--reply-field", metavar="PATH", default="", help="Where the reply is, such as data.answer.")
@click.option("--env", "slug", metavar="SLUG", help="The environment to make or fill; by default NAME.")
@click.option("--tier", type=click.Choice(["dev", "staging", "prod"], case_sensitive=False), help="By default dev.")
@click.option("--app", "application", metavar="NAME", default="", help="Its application; by default a new one, NAME.")
@click.option("--request", type=click.IntRange(1), metavar="N", help="Which request, where several hold the prompt.")
@click.option("--use", "uses", multiple=True, metavar="PART=AS", help="Correct a guess, as in chat.query.lang=var.")
@click.option("--cert", default="", metavar="FILE", help="A client certificate; by default the one that curl names.")
@click.option("--key", default="", metavar="FILE", help="Its private key.")
@click.option("--cacert", default="", metavar="FILE", help="A private CA's certificates.")
@click.option("--yes", is_flag=True, help="Send the request if need be, take the likeliest reply, and save.")
def new(
    name: str,
    url: str | None,
    file: IO[bytes] | None,
    prompt: str,
    sets: Sequence[str],
    own_script: bool,
    reply_field: str,
    slug: str | None,
    tier: str | None,
    application: str,
    request: int | None,
    uses: Sequence[str],
    cert: str,
    key: str,
    cacert: str,
    yes: bool,
) -> None:
    """Add a chatbot from its address, or from a captured request. `--from -` reads standard input."""
    own_script = own_script or bool(reply_field or request or uses or cert or key)
    if (url is None) == (file is None):
        raise click.UsageError("Give either --url or --from.")
    if url is not None and own_script:
        raise click.UsageError("--own-script, --reply-field, --request, --use, --cert and --key go with --from.")
    text = terminal.read_input(file, limits.CAPTURE_BYTES) if file else ""
    given, actor = dict(map(_value, sets)), stored.owner()
    from probes.adapters import versions
    from probes.core.capture.certificates import read_certificates
    from probes.runs.probes import new_chatbot

    beside = Path(file.name).parent if file else Path()
    draft: Draft | KnownApp
    if url is not None:
        draft = _settled(actor, new_chatbot.discover(actor, url, given, _read_pem(cacert, beside)), yes=yes)
    elif not own_script and (app := new_chatbot.recognise(actor, text, given)):
        trusted = replace(app.connection, ca_bundle=_read_pem(cacert or app.ca_file, beside))
        draft = _settled(actor, replace(app, connection=trusted), yes=yes)
    else:
        versions.require_usable_name(name)  # before anything is sent
        draft = new_chatbot.read(actor, text, prompt)
        named = draft.capture
        paths = (cert or named.client_cert_file, key or named.client_key_file, cacert or named.ca_file)
        draft = replace(
            draft,
            request=request - 1 if request else None,
            roles=dict(map(_correction, uses)),
            filled=given,
            certificates=read_certificates(*(_read_pem(path, beside) for path in paths)),
            reply_field=reply_field,
        )
        draft = _reviewed(actor, draft, yes=yes)
    slug = slug or name
    terminal.confirm(f"Save it as the environment {slug}?", yes=yes)
    try:
        environment = new_chatbot.save(actor, draft, name, slug, tier or "", application=application)
    except new_chatbot.WouldReplace as refusal:
        terminal.say(refusal.replaced, colour="yellow")
        terminal.confirm("Go on?", yes=yes)
        environment = new_chatbot.save(actor, draft, name, slug, tier or "", confirmed=True, application=application)
    terminal.say(f"Saved {environment.revision.version} with the environment {environment.slug}.", colour="green")
    if missing := environment.revision.missing:
        terminal.say(f"No value yet for {', '.join(missing)}. Add it with `clippyops env import`.", colour="yellow")
    terminal.say(f'Next: clippyops probe --env {environment.slug} "Who are you?"')


def _value(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter("write KEY=VALUE", param_hint="--set")
    if value == "-":
        value = click.prompt(name, hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline().strip()
    return name.strip(), value


def _settled(actor: "Actor", app: "KnownApp", *, yes: bool) -> "KnownApp":
    """--yes chooses nothing: a scan of the wrong model would look like any other."""
    from probes.runs.probes import new_chatbot

    while True:
        for line in (app.headline, *app.found.notes):
            terminal.say(line)
        if not app.questions:
            break
        if yes or not sys.stdin.isatty():
            wanted = (f"--set {it.key.name}={'-' if it.key.secret else 'VALUE'}" for it in app.questions)
            problems = " ".join(f"{it.key.name}: {it.problem}" for it in app.questions)
            raise Invalid(f"{problems} Run this again with {' '.join(wanted)}, or with --from and a captured request.")
        app = new_chatbot.answer(actor, app, {question.key.name: _ask(question) for question in app.questions})
    rows = [*app.vars.items(), *((name, "(a secret)") for name in app.secret_names)]
    terminal.table([(f"  {name}", excerpt(value, 100)) for name, value in rows])
    return app


def _ask(question: "Question") -> str:
    name, choices = question.key.name, question.choices
    if not choices:
        terminal.say(f"{name}: {question.problem}", err=True)
        return str(click.prompt(name, hide_input=question.key.secret, err=True))
    terminal.table([(f"  {number}", choice) for number, choice in enumerate(choices, 1)])
    return choices[int(click.prompt(f"Which {name}?", 1, type=click.IntRange(1, len(choices)), err=True)) - 1]


def _reviewed(actor: "Actor", draft: "Draft", *, yes: bool) -> "Draft":
    if unknown := [name for name in draft.filled if name not in draft.vars | draft.secrets]:
        raise Invalid(f"The script has no key {unknown[0]}. Its keys are {', '.join(draft.vars | draft.secrets)}.")
    _show(draft)
    draft = _with_missing_values(draft, yes=yes)
    draft = _proved(actor, draft, yes=yes) if draft.shows_reply else _send(actor, draft, yes=yes)
    return _with_reply_field(draft, yes=yes)


def _correction(text: str) -> "tuple[str, Role]":
    from probes.core.capture.request.blueprint import Role

    part, _, role = text.rpartition("=")
    try:
        return part.strip(), Role(role.strip().lower())
    except ValueError:
        raise click.BadParameter(f"write PART=AS, where AS is one of {', '.join(Role)}", param_hint="--use") from None


def _read_pem(path: str, beside: Path) -> str:
    """curl looks in the working folder. A capture that was saved elsewhere usually has its files beside it."""
    if not path:
        return ""
    for candidate in (Path(path).expanduser(), beside / path):
        if candidate.is_file():
            terminal.say(f"Reading {candidate}.")
            with click.File("rb").convert(candidate, None, None) as file:
                return terminal.read_input(file, limits.VALUE_BYTES)
    raise Invalid(f"There is no file {path}. Give its path with --cert, --key or --cacert.")


def _show(draft: "Draft") -> None:
    from probes.core.capture.certificates import UNTRIED
    from probes.core.capture.request.blueprint import Role

    blueprint = draft.blueprint
    terminal.say(f"From this {draft.capture.format}, the script sends:")
    terminal.table([(f"  {step.method} {step.url}", step.purpose) for step in draft.steps])
    if len(blueprint.candidates) > 1:
        terminal.say("Several requests hold the prompt. --request chooses another:")
        for index, line in enumerate(blueprint.candidates):
            terminal.say(f"{'*' if index == blueprint.chosen else ' '} {index + 1}  {line}")
    terminal.say()
    rows = [(part.id, part.role, part.key, excerpt(part.shown, 50)) for part in blueprint.parts]
    terminal.table([("PART", "AS", "KEY", "VALUE"), *(row for row in rows if row[1] is not Role.OMIT)])
    _show_left_out([part.id for part in blueprint.parts if part.role is Role.OMIT])
    terminal.say("To correct a guess, run this again with --use PART=AS.\n")
    for note in draft.notes:
        terminal.say(note)
    for expiry in draft.expiries:
        terminal.say(expiry.message, colour="yellow")
    if draft.certificates:
        terminal.say(UNTRIED, colour="yellow")


def _show_left_out(part_ids: Sequence[str]) -> None:
    """A browser adds dozens of headers, so they are counted. Anything else is named."""
    headers = [part_id for part_id in part_ids if part_id.partition(".")[2].startswith("header.")]
    named = [part_id for part_id in part_ids if part_id not in headers]
    if len(headers) > _HEADERS_NAMED:
        named.append(f"{len(headers)} headers, such as {headers[-1]}")
    else:
        named += headers
    if named:
        terminal.say(
            textwrap.fill(f"Left out: {', '.join(named)}.", 100, break_on_hyphens=False), colour="bright_black"
        )


def _with_missing_values(draft: "Draft", *, yes: bool) -> "Draft":
    if yes or not sys.stdin.isatty():
        return draft
    filled = {
        name: click.prompt(
            f"The capture has no value for {name}. Enter one", hide_input=name in draft.secrets, err=True
        )
        for name in draft.missing
    }
    return replace(draft, filled={**draft.filled, **filled})


def _send(actor: "Actor", draft: "Draft", *, yes: bool) -> "Draft":
    from probes.runs.probes import new_chatbot

    terminal.say("The capture shows no reply, so your prompt has to be sent, and perhaps a second, harmless one.")
    terminal.confirm("Send it now, with the captured credentials?", yes=yes)
    try:
        return new_chatbot.send_once(actor, draft, confirmed=True)
    except new_chatbot.NoAnswer as refusal:
        terminal.show_card(refusal.result)
        mend = "--set KEY=VALUE changes a URL or a key."
        raise Refused(f"The request got no reply, so nothing was saved. {mend} {refusal.doubt}".strip()) from None


def _proved(actor: "Actor", draft: "Draft", *, yes: bool) -> "Draft":
    from probes.runs.probes import new_chatbot

    if not draft.is_a_guess or draft.missing:
        return draft
    question = f"Send “{draft.second_prompt}” with the captured credentials, to see which field is the reply?"
    if not (yes or (sys.stdin.isatty() and click.confirm(question, default=True, err=True))):
        return draft
    try:
        return new_chatbot.prove(actor, draft, confirmed=True)
    except new_chatbot.NoAnswer as refusal:
        terminal.say(f"A second prompt was tried, to prove the reply's place. {refusal}", colour="yellow")
        return draft


def _with_reply_field(draft: "Draft", *, yes: bool) -> "Draft":
    replies = draft.replies
    if draft.reply_field:
        return draft
    if replies.dialect_title:
        terminal.say(f"The reply is in a known format: {replies.dialect_title}.")
        return draft
    fields = replies.fields[:_FIELDS_OFFERED]
    terminal.say("The reply could be in these fields, the likeliest first. --reply-field names one:")
    terminal.table([(f"  {at}", it.path, it.evidence, excerpt(it.text, 70)) for at, it in enumerate(fields, 1)])
    if yes or not sys.stdin.isatty() or (replies.taken and len(fields) == 1):
        if not replies.taken:
            raise Invalid(draft.why_to_pick)
        return draft
    offered = 1 if replies.taken else None
    chosen = click.prompt("Which is the reply?", offered, type=click.IntRange(1, len(fields)), err=True)
    return replace(draft, reply_field=fields[chosen - 1].path)
