"""The process that `sender` starts: one order in, one answer out. It has no Django, no keys and no database."""

import contextlib
import json
import os
import sys
from typing import Any

from probes.core.errors import Invalid
from probes.core.sandbox import confine
from probes.watch.alerts import services, wording
from probes.watch.alerts.connections import Connections


def main() -> None:
    confine.die_with_parent()
    order = json.load(sys.stdin)
    roots = [os.environ[name] for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if name in os.environ]
    confine.confine([*confine.readable_paths(), *filter(os.path.exists, roots)])
    with contextlib.redirect_stdout(sys.stderr):
        answer = _carry_out(order)
    print(json.dumps(answer), flush=True)
    os._exit(0)  # some services leave threads behind


def _carry_out(order: dict[str, Any]) -> dict[str, str]:
    connections = Connections(order["allowlist"])
    connections.install()
    try:
        service = services.load(order["url"])
    except Invalid as refusal:
        return {"failure": str(refusal)}
    if order["message"]:
        connections.open()
        try:
            arrived = services.notify(service, wording.Message(**order["message"]))
        except Exception as error:
            return {"failure": connections.failure(error)}
        if not arrived:
            return {"failure": connections.failure()}
    return {"service": str(service.service_name)}
