"""`clippyops user` and `clippyops token`."""

import click

from clippyops.cli import stored, terminal

ROLES = ("viewer", "engineer", "operator", "admin")
_ROLE = click.Choice(ROLES, case_sensitive=False)


@click.group()
def user() -> None:
    """Add users, and let them in when they are locked out."""


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLE, required=True, help="Each role can do all that the ones before it can.")
def add(name: str, role: str) -> None:
    """Add a user, and print the one-time link with which they set a password."""
    actor = stored.owner()
    from clippyops.accounts import links, users
    from probes.audit.actors import Role

    added = users.add(actor, name, Role(role))
    terminal.say(f"Added {added.username} as {role}. Their link works once, for {links.HOURS} hours:", err=True)
    terminal.say(stored.base_url() + links.for_user(actor, added))


@user.command()
@click.argument("name")
def link(name: str) -> None:
    """Print a one-time link that signs a user in and lets them set a new password."""
    actor = stored.owner()
    from clippyops.accounts import links, users

    terminal.say(stored.base_url() + links.for_user(actor, users.find(name)))


@user.command("list")
def list_users() -> None:
    """List the users with their roles."""
    stored.owner()
    from clippyops.accounts.models import User

    rows = [(person.username, person.role, person.state) for person in User.objects.all()]
    terminal.table([("NAME", "ROLE", "STATE"), *rows])


@click.group()
def token() -> None:
    """Make, list and revoke API tokens."""


@token.command("list")
def list_tokens() -> None:
    """List everyone's tokens, by their public ids."""
    stored.owner()
    from clippyops.accounts.models import ApiToken

    rows: list[tuple[object, ...]] = [("PUBLIC ID", "USER", "AT MOST", "LIMITS", "EXPIRES", "LAST USED", "FOR")]
    for api_token in ApiToken.objects.select_related("owner"):
        used = api_token.used_at.date() if api_token.used_at else "never"
        expires = f"{api_token.expires_at.date()} (expired)" if api_token.expired else api_token.expires_at.date()
        rows.append(
            (
                api_token.public_id,
                api_token.owner.username,
                api_token.role,
                api_token.limits or "-",
                expires,
                used,
                api_token.name,
            )
        )
    terminal.table(rows)


@token.command()
@click.option("--user", "owner", metavar="NAME", required=True, help="Whose token it is.")
@click.option("--name", default="made with the CLI", help="What it is for.")
@click.option("--days", type=int, default=90, show_default=True, help="Days until it expires.")
@click.option("--role", type=_ROLE, help="Give it a lower role than its owner's. Operator at most.")
@click.option("--no-secrets", is_flag=True, help="Keep it from exporting secrets, even if its owner may.")
@click.option("--env", "slugs", metavar="SLUG", multiple=True, help="Limit it to this environment. Can be repeated.")
@click.option("--scan-only", is_flag=True, help="Limit it to the scanner endpoint.")
def create(
    *, owner: str, name: str, days: int, role: str | None, no_secrets: bool, slugs: tuple[str, ...], scan_only: bool
) -> None:
    """Print a new token, and nothing else, on standard output. It is never shown again."""
    actor = stored.owner()
    from clippyops.accounts import tokens, users
    from probes.audit.actors import Role
    from probes.environments import lookup

    environments = [lookup.environment(slug) for slug in slugs]
    click.echo(
        tokens.create(
            actor,
            users.find(owner),
            name,
            days,
            Role(role) if role else None,
            secrets_too=not no_secrets,
            environments=environments,
            scan_only=scan_only,
        )
    )


@token.command()
@click.argument("public_id")
def revoke(public_id: str) -> None:
    """Revoke a token by its public id: the 12 characters after `cops_`. The whole token does too."""
    actor = stored.owner()
    from clippyops.accounts import tokens

    tokens.revoke(actor, public_id.strip().removeprefix("cops_").partition("_")[0])
    terminal.say("Revoked.")
