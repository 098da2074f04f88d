"""A probe that belongs to a scan, for tests of the pages that show scans."""

_SEND = """
from probes.audit.actors import SYSTEM
from probes.environments import changes, lookup
from probes.scans.endpoint import answers

changes.open_to_scanners(SYSTEM, lookup.environment("dev"), opened=True)
answers.answer(SYSTEM, "dev@nightly", [("user", {!r})])
"""


def send_in_scan(site, prompt):
    site.python(_SEND.format(prompt))
