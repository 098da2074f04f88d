"""An installation that holds a release's data."""

import json
import sys
import tarfile
from subprocess import PIPE

from tests.released import listings
from tests.support import forks
from tests.support.site import ROOT, finished


def unpack(release, site):
    """Give the site `data/` and `backup.sqlite3`, and return what the release itself saw in them."""
    site.data.mkdir(mode=0o700)
    with tarfile.open(listings.FOLDER / release / "data.tar.xz") as archive:
        for member in archive:
            (site.folder / member.name).write_bytes(archive.extractfile(member).read())
    return json.loads((site.folder / "seen.json").read_text())


def visit(site, *flags):
    return json.loads(run(site, "visit", site.folder, *flags))


def run(site, program, *arguments):
    """Run one of this folder's programs on the site's data."""
    command = [sys.executable, "-m", f"tests.released.{program}", *arguments]
    # With this many hours, the stored validations never get stale.
    environment = site.env | {"CLIPPYOPS_VALIDATION_HOURS": "2000000", "CLIPPYOPS_LOG_FORMAT": "text"}
    ran = finished(forks.Command(command, env=environment, cwd=ROOT, stdout=PIPE, stderr=PIPE, text=True))
    assert ran.returncode == 0, ran.stderr
    return ran.stdout
