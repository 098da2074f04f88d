"""A PostgreSQL server of our own, on loopback. `python -m tests.support.postgres COMMAND…` runs a command beside one."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile

from tests.support.ports import free_port


def programs():
    """Return the folder of PostgreSQL's server programs, which Debian keeps off PATH."""
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return found[0] and os.path.dirname(found[0])


def _copy(source, folder):
    subprocess.run(["cp", "-pR", f"{source}/.", folder], check=True)  # shutil would lose the owner


class Postgres:
    """It starts as a copy of `cluster`, if that names the folder of a stopped one."""

    def __init__(self, cluster=None):
        self._cluster = cluster
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._folder, self._port = tempfile.mkdtemp(prefix="clippyops-postgres-"), free_port()
        self.url = f"postgres://clippyops@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        if self._cluster:
            _copy(self._cluster, self._folder)
        else:
            if self._user:
                shutil.chown(self._folder, self._user)
            self._run("initdb", "--username=clippyops", "--auth=trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        options += " -c fsync=off -c full_page_writes=off"  # these guard against a power cut, which no test causes
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)

    def stop(self, check=True):
        self._run("pg_ctl", "stop", "--mode=fast", check=check)

    def keep_in(self, folder):
        self.stop()
        _copy(self._folder, folder)

    def _run(self, program, *arguments, check=True):
        command = [os.path.join(programs(), program), "-D", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=check, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    with Postgres() as server:
        status = subprocess.run(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": server.url}).returncode
    sys.exit(status)
