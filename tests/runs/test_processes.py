import os
import socket
import subprocess
import sys

import pytest

from probes.db import processes
from tests.support.site import need, need_program

HOLDER = "from probes.db import processes; print(processes.this(), flush=True); input()"


@pytest.fixture
def holder():
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process, process.stdout.readline().decode().strip()
        process.kill()


def test_a_killed_process_is_gone_before_its_parent_has_reaped_it(holder):
    process, name = holder
    assert not processes.is_gone(name)
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    assert processes.is_gone(name)
    process.wait()
    assert processes.is_gone(name)


def test_a_later_process_with_the_same_id_does_not_inherit_a_claim(holder):
    later, _ = holder
    assert processes.is_gone(processes.this().replace(f":{os.getpid()}", f":{later.pid}"))


def test_nothing_is_concluded_about_another_host(holder):
    process, name = holder
    process.kill()
    process.wait()
    assert not processes.is_gone(name.replace(f"{socket.gethostname()}:", "elsewhere:"))


def test_nothing_is_concluded_about_another_container_with_this_host_name():
    container = [need_program("unshare"), "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    need(subprocess.run([*container, "true"], capture_output=True).returncode == 0, "the right to make namespaces")
    holder = subprocess.run([*container, sys.executable, "-c", HOLDER], input="\n", capture_output=True, text=True)
    assert holder.stdout.endswith(f"{socket.gethostname()}:1\n")
    assert not processes.is_gone(holder.stdout.strip())
