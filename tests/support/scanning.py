"""A probe that belongs to a scan, for tests of the pages that show scans."""

_SEND = """
from probes.audit.actors import SYSTEM
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.runs.probes import start
from probes.scans.endpoint.relay import scan_for

dev = lookup.environment("dev")
start.probe(SYSTEM, dev, Ask({!r}, attempts=1), start.Options(scan=scan_for(SYSTEM, dev, "nightly").pk)).wait()
"""


def send_in_scan(site, prompt):
    site.python(_SEND.format(prompt))
