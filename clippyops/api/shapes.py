"""An environment as JSON, the same in the CLI and the API."""

from typing import Any

from probes.core.config import settings
from probes.environments.models import Environment
from probes.runs.status import health, validation


def environment(it: Environment) -> dict[str, Any]:
    revision, found = it.revision, validation.of(it)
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
        "status": str(found.status),
        "status_reason": found.reason,
        "health": _health(found.health or health.of(it)),
        "vars": revision.vars,
        "secrets": {
            name: {"set": bool(row), "set_by": row and row.set_by, "set_at": row and row.set_at.isoformat()}
            for name, row in secrets.items()
        },
        "expect": {"issuer": "", "audience": "", "scope": "", "not_replies": ""} | revision.section("expect"),
        "connection": {"ca_bundle": "", "proxy": "", "proxy_user": ""} | revision.section("connection"),
        "proxy_password_set": settings.PROXY_SECRET_NAME in stored,
    }


def _health(found: health.Health) -> dict[str, Any]:
    return {
        "state": found.state,
        "reason": found.reason,
        "cause": found.cause.code if found.cause else None,
        "probe": found.probe.pk if found.probe else None,
    }
