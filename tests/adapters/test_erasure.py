"""Erasing a version that holds a secret."""

import pytest
from django.apps import apps

from probes.adapters import versions
from probes.audit.models import Entry
from probes.core.errors import Invalid, Refused, Unconfirmed
from probes.environments import erasure
from probes.runs.models import Probe
from tests.support.runs import probe
from tests.support.scripts import calling

SECRET = "tulip/and+Rose"
BODY = """httpx.get(context.vars["endpoint"], params={"pw": %s}, headers={"X-Door": context.vars.get("door", "")})
return CallTargetResult("Hello")"""


def everything_stored():
    return repr([list(model._base_manager.values_list()) for model in apps.get_models()])


@pytest.fixture
def leaked(dev, admin, edit):
    """v1 holds the secret and has sent it, v2 holds it in pieces, and v3 is clean."""
    for value in (repr(SECRET), '"tul" + "ip" + chr(47) + "and+Rose"', '""'):
        versions.save(admin, "mine", calling(BODY % value, "import httpx"))
    edit("dev", {"vars.door": SECRET}, adapter="mine@1")
    probe(admin, "dev", f"Émile said {SECRET}")
    return versions.find("mine@1")


def test_every_stored_copy_goes_and_the_history_stays(leaked, as_role, edit):
    assert "tulip" in repr(Probe.objects.get().result)
    edit("dev", {"vars.door": None}, adapter="mine@3")
    browser = as_role("admin")
    answer = browser.post("/adapters/mine/1/erase/", {"secret": SECRET}, follow=True)
    assert "Erased mine v2, mine v1." in answer.text
    assert "tulip" not in everything_stored()
    assert [version.is_erased for version in leaked.adapter.versions.all()] == [False, True, True]
    assert Entry.objects.filter(action="adapter.erased").count() == 2
    assert browser.get(f"/probes/{Probe.objects.get().pk}/").status_code == 200
    assert "erased earlier" in browser.post("/adapters/mine/1/erase/", {"secret": SECRET}, follow=True).text
    with pytest.raises(Invalid, match="was erased"):
        edit("dev", adapter="mine@1")


def test_a_refusal_erases_nothing(leaked, admin, edit):
    with pytest.raises(Refused, match="still in use in dev"):
        erasure.erase(admin, leaked, SECRET, confirmed=True)
    edit("dev", {"vars.door": None}, adapter="mine@3")
    before = everything_stored()
    with pytest.raises(Unconfirmed, match="mine v2, mine v1"):
        erasure.erase(admin, leaked, SECRET, confirmed=False)
    for value, why in (("tul", "6 characters"), ("context", "no secret"), ("not in it", "Copy it exactly")):
        with pytest.raises(Invalid, match=why):
            erasure.erase(admin, leaked, value, confirmed=True)
    assert everything_stored() == before


def test_the_command_leaves_no_trace_in_the_databases_files(site):
    site.run("adapter", "add", "-", "--name", "mine", stdin=calling(BODY % repr(SECRET), "import httpx"))
    assert "Erased mine v1." in site.run("adapter", "erase", "mine@1", "--yes", stdin=SECRET).stdout
    assert not [path for path in site.data.rglob("*") if path.is_file() and b"tulip" in path.read_bytes()]
