"""Record a release, so that the tests hold every later one to it. In a checkout of that release, run

    python -m tests.released.record COMMIT

and commit the folder that it makes. Every key, token and password in a recording is made up for it.
"""

import json
import os
import re
import sys
import tarfile
import tempfile
from pathlib import Path

from django.db import connection

from clippyops.server import startup
from tests.released import documented, listings, rows, stored, targets
from tests.support.site import Site

ARCHIVED = ("data/clippyops.sqlite3", "data/encryption.keys", "data/secret.key", "backup.sqlite3", "made.json")
# These answers follow OpenAI's documentation.
WHOLLY_PUBLIC = ("chat completion", "chat completion chunk", "models")


def record(release, folder):
    site = Site(folder, postgres="", shortcuts=False)
    os.environ.clear()
    os.environ.update(site.env, CLIPPYOPS_LOG_FORMAT="text")
    startup.load()
    from tests.released import filling  # which needs Django to be loaded

    with targets.serving() as urls:
        made = filling.fill(site, urls)
    site.run("backup", "backup.sqlite3")
    made["layout"] = rows.layout()
    (folder / "made.json").write_text(json.dumps(made))
    stored_rows = rows.read(made["layout"])
    connection.close()  # which moves the write-ahead log into the database's own file
    if empty := [table for table, found in stored_rows.items() if not found]:
        print("These tables are empty, so nothing will test their upgrade:", *empty)

    (listings.FOLDER / release).mkdir(exist_ok=True)
    with tarfile.open(listings.FOLDER / release / "data.tar.xz", "w:xz") as archive:
        for name in ARCHIVED:
            archive.add(folder / name, name, filter=_ownerless)
        seen = stored.visit(site, "--pages", "--answers") | {"rows": stored_rows}
        samples = seen.pop("answers")
        (folder / "seen.json").write_text(json.dumps(seen))
        archive.add(folder / "seen.json", "seen.json", filter=_ownerless)
    record_interfaces(release, samples)


def record_interfaces(release, samples):
    from tests.released import interfaces  # which needs Django to be loaded

    found = {name: listing() for name, listing in interfaces.STATIC.items()}
    found |= {"routes": interfaces.routes(documented.paths()), "answers": interfaces.answers(samples)}
    in_schema = re.findall(r"\w+", json.dumps(found["operations"]))
    for name, sections in found.items():
        listings.write(release, name, only_public(name, sections, documented.names().union(in_schema)))
    (listings.FOLDER / release / "example.txt").write_text(documented.python_example())


def only_public(name, sections, shown):
    """Commands and operations describe themselves, in `--help` and in the schema. The rest must be in the docs."""

    def is_public(heading, line):
        if name == "python":
            parameter = line.split()[-1]
            return parameter in shown or f"needs {parameter}" in sections[heading]
        if name in ("answers", "codes", "variables") and heading not in WHOLLY_PUBLIC:
            return shown.issuperset(re.findall(r"\w+", line.partition(":")[0]))
        return True

    return {heading: [line for line in lines if is_public(heading, line)] for heading, lines in sections.items()}


def _ownerless(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        record(sys.argv[1], Path(temporary))
