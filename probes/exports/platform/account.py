"""The service account that pushes use: from the PANW_* variables, or as an admin stored it."""

import json
import re
from dataclasses import dataclass, field

from django.conf import settings
from django.db import transaction

from probes.audit.actors import Actor, Right
from probes.core.config import values
from probes.core.errors import Conflict, Invalid, Refused
from probes.exports.models import PlatformAccount


@dataclass(frozen=True)
class Account:
    client_id: str = field(repr=False)
    client_secret: str = field(repr=False)
    tsg_id: str


def from_environment() -> bool:
    return any(settings.PLATFORM_ACCOUNT)


def current() -> Account:
    if from_environment():
        if not all(settings.PLATFORM_ACCOUNT):
            raise Refused(
                "Set all three of PANW_MGMT_CLIENT_ID, PANW_MGMT_CLIENT_SECRET and PANW_MGMT_TSG_ID, or none. "
                "The same names with RED_TEAM for MGMT count too."
            )
        return Account(*settings.PLATFORM_ACCOUNT)
    if stored := PlatformAccount.objects.first():
        return Account(tsg_id=stored.tsg_id, **json.loads(stored.unseal()))
    raise Refused("There are no platform credentials yet. An admin can store them, or set the PANW_MGMT_* variables.")


def store(actor: Actor, account: Account) -> None:
    actor.require(Right.ADMINISTER, "platform")
    cleaned = {}
    for name, value in vars(account).items():
        try:
            cleaned[name] = values.clean_line(value)
        except Invalid as error:
            raise Invalid({name: str(error)}) from None
    if not re.fullmatch(r"[\w-]{1,64}", tsg_id := cleaned.pop("tsg_id").removeprefix("tsg_id:")):
        raise Invalid({"tsg_id": "This is the tenant service group's id, such as 1234567890."})
    row = PlatformAccount(pk=1, tsg_id=tsg_id, set_by=actor.name)
    row.seal(json.dumps(cleaned))
    with transaction.atomic():
        row.save()
        actor.record("platform.credentials_set", "platform", f"TSG {tsg_id}")


def forget(actor: Actor, seen: str = "") -> None:
    """`seen` is when those that the actor was looking at had been set."""
    actor.require(Right.ADMINISTER, "platform")
    with transaction.atomic():
        stored = PlatformAccount.objects.select_for_update().first()
        if stored and seen not in ("", stored.set_at.isoformat()):
            raise Conflict(f"Nothing was removed: {stored.set_by} has stored other credentials in the meantime.")
        PlatformAccount.objects.all().delete()
        actor.record("platform.credentials_removed", "platform")
