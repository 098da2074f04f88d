"""Which stored scripts share a worker."""

from probes.adapters import versions
from probes.core.scripts.script import Key
from tests.support.runs import probe
from tests.support.scripts import calling

TELLS_PID = calling("return CallTargetResult(f'I am process {os.getpid()}.')", "import os")


def processes(admin, *slugs, **options):
    return len({probe(admin, slug, **options)["adapter_output"] for slug in slugs})


def test_a_generated_script_shares_a_worker_within_one_revision_of_one_environment(admin, edit):
    versions.save_generated(admin, "made", TELLS_PID, 0)
    edit("dev", adapter="made")
    edit("staging", adapter="made")
    assert processes(admin, "dev", "staging", "dev", "staging") == 2
    before = probe(admin, "dev")["adapter_output"]
    edit("dev", {"expect.issuer": "another"})
    assert probe(admin, "dev")["adapter_output"] != before
    assert processes(admin, "dev", "dev", draft=versions.find("made").script, confirmed=True) == 2


def test_an_edit_ends_that_but_a_corrected_key_does_not(admin, edit):
    made = versions.save_generated(admin, "made", TELLS_PID, 0)
    edit("dev", adapter=str(versions.correct(admin, made, [Key("style")])))
    assert processes(admin, "dev", "dev") == 1
    edit("dev", adapter=str(versions.save(admin, "made", TELLS_PID + "# edited\n")))
    assert processes(admin, "dev", "dev") == 2


def test_a_copy_of_a_bundled_script_is_not_ours(admin):
    shipped = versions.find("clippy")
    assert shipped.script.is_ours
    assert not versions.save(admin, "copy", shipped.source).script.is_ours
