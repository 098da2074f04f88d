"""`clippyops serve`, and `clippyops manage` for Django's own commands."""

import os
import re

import click

from clippyops.cli import terminal

_NEED_NO_DATA = ("help", "--help", "-h", "version", "check", "makemigrations", "sqlmigrate")


def _address(_: click.Context, __: click.Parameter, value: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(?:\[?(.*?)\]?:)?([0-9]{1,5})", value.strip())
    if not parts or int(parts[2]) > 65535:
        raise click.BadParameter("Use HOST:PORT, such as 127.0.0.1:8000.")
    return parts[1] or "127.0.0.1", int(parts[2])


@click.command()
@click.option("--demo", is_flag=True, help="Also run a practice target, and point unconfigured environments at it.")
@click.option(
    "--bind",
    default="127.0.0.1:8000",
    show_default=True,
    metavar="HOST:PORT",
    callback=_address,
    help="Where to listen.",
)
def serve(demo: bool, bind: tuple[str, int]) -> None:
    """Run the dashboard and the API.

    It creates or upgrades the data folder first. While there is no user, it prints a one-time link
    that creates the administrator.
    """
    from django.conf import settings
    from django.core import checks

    from clippyops.server import startup

    startup.load()
    from clippyops.accounts import links
    from clippyops.server import address, gunicorn

    listener = gunicorn.listen(*bind)
    for problem in (problems := checks.run_checks()):
        terminal.say(f"{problem.msg} {problem.hint or ''} [{problem.id}]", colour="yellow", err=True)
    if any(problem.is_serious() for problem in problems):
        raise SystemExit(1)
    startup.prepare(terminal.progress)

    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(bind[0], f"[{bind[0]}]" if ":" in bind[0] else bind[0])
    url = settings.BASE_URL or f"http://{host}:{listener.getsockname()[1]}"
    settings.ALLOWED_HOSTS.append(host)
    lines = [f"ClippyOps is at {url}"]
    with startup.explained():
        address.remember(url)
    if settings.EMBEDDED:
        lines.append(f"Its data is in {settings.DATA_DIR}")
    if demo:
        from clippyops.demo import environments

        with startup.explained():
            _process, practice_url = environments.start()  # held here: the practice target ends when it is dropped
        filled = ", ".join(environments.fill(practice_url)) or "no environment"
        lines.append(f"The practice target is at {practice_url}, set up in {filled}")
    if link := links.for_first_admin():
        lines.append(f"\nCreate the administrator with this one-time link:\n  {url}{link}\n")
    gunicorn.Server(listener, lambda: terminal.say("\n".join(lines))).run()


@click.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as `check --deploy`; `manage help` lists them."""
    from django.core.management import execute_from_command_line

    from clippyops.server import startup

    if arguments and arguments[0] not in _NEED_NO_DATA:
        startup.prepare(terminal.progress)
    else:
        startup.load()
    # The reloader runs this command a second time, in a child that has RUN_MAIN set.
    if arguments[:1] == ("runserver",) and not os.environ.get("RUN_MAIN"):
        _offer_first_link(
            next((argument for argument in arguments[1:] if re.fullmatch(r"(.+:)?[0-9]+", argument)), "8000")
        )
    execute_from_command_line(["clippyops manage", *arguments])


def _offer_first_link(address: str) -> None:
    from clippyops.accounts import links

    if link := links.for_first_admin():
        address = address.replace("0.0.0.0", "127.0.0.1") if ":" in address else f"127.0.0.1:{address}"
        terminal.say(f"Create the administrator with this one-time link:\n  http://{address}{link}\n")
