"""Record a release, so that the tests hold every later one to it. In a checkout of that release, run

    python -m tests.released.record COMMIT

and commit the folder that it makes. For a checkout that lacks this script, add one that has it to PYTHONPATH.
Every key, token and password in a recording is made up for it.
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from django.db import connection

from clippyops.demo.practice import Practice
from clippyops.server import startup
from tests.released import listings, rows, stored
from tests.support.site import Site

ARCHIVED = ("data/clippyops.sqlite3", "data/encryption.keys", "data/secret.key", "backup.sqlite3", "made.json")


def record(release, folder):
    site = Site(folder, postgres="")
    os.environ.clear()
    os.environ.update(site.env, CLIPPYOPS_LOG_FORMAT="text")
    startup.prepare()
    from clippyops.accounts import users
    from clippyops.server import backups
    from tests.released import filling, interfaces

    practice = Practice(pace=0)
    practice.server.start()
    made = filling.fill(practice.url) | {"layout": rows.layout()}
    practice.server.stop()
    (folder / "made.json").write_text(json.dumps(made))
    backups.back_up(folder / "backup.sqlite3")
    stored_rows = rows.read(made["layout"])
    connection.close()  # which moves the write-ahead log into the database's own file

    (listings.FOLDER / release).mkdir(exist_ok=True)
    with tarfile.open(listings.FOLDER / release / "data.tar.xz", "w:xz") as archive:
        for name in ARCHIVED:
            archive.add(folder / name, name)
        seen = stored.visit(site, "--answers") | {"rows": stored_rows}
        listings.write(release, "answers", interfaces.answers(seen.pop("answers")))
        (folder / "seen.json").write_text(json.dumps(seen))
        archive.add(folder / "seen.json", "seen.json")
    listings.write(release, "routes", interfaces.routes(users.find("viewer")))
    for name, listing in interfaces.STATIC.items():
        listings.write(release, name, listing())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(sys.argv[1], Path(temporary))
