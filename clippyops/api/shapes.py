"""An environment as JSON, the same in the CLI and the API."""

from typing import Any

from probes.core.config import settings
from probes.environments.models import Environment
from probes.runs.works import Works
from probes.status import Status, status


def environment(it: Environment) -> dict[str, Any]:
    return of_status(status(it))


def of_status(found: Status) -> dict[str, Any]:
    it, revision = found.environment, found.environment.revision
    stored = revision.stored_secrets
    secrets = {key.name: stored.get(key.name) for key in revision.keys if key.secret}
    return {
        "slug": it.slug,
        "application": it.application.name,
        "tier": it.tier,
        "enabled": it.enabled,
        "archived": it.archived,
        "demo": it.demo,
        "openai_door": it.openai_door,
        "rate_limit": it.rate_limit,
        "system_messages": it.system_messages,
        "revision": revision.number,
        "adapter": revision.script.name,
        "adapter_version": revision.version.number,
        "status": str(found.works.standing),
        "status_reason": found.works.standing_reason,
        "health": _health(found.works),
        "headline": found.headline,
        "next_step": str(found.next_step),
        "platform": {
            "adapter": str(found.platform.adapter),
            "target": str(found.platform.target),
            "revision": found.platform.revision,
            "behind": found.platform.is_behind,
            "problem": found.platform.problem,
        },
        "vars": revision.vars,
        "secrets": {
            name: {"set": bool(row), "set_by": row and row.set_by, "set_at": row and row.set_at.isoformat()}
            for name, row in secrets.items()
        },
        "expect": {"issuer": "", "audience": "", "scope": "", "not_replies": ""} | revision.section("expect"),
        "connection": {"ca_bundle": "", "proxy": "", "proxy_user": ""} | revision.section("connection"),
        "proxy_password_set": settings.PROXY_SECRET_NAME in stored,
    }


def _health(found: Works) -> dict[str, Any]:
    return {
        "state": str(found.state),
        "reason": found.reason,
        "cause": found.cause.code if found.cause else None,
        "probe": found.probe.pk if found.probe else None,
    }
