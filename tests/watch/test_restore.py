_WATCH = """
from probes.audit.actors import SYSTEM
from probes.environments import lookup
from probes.watch import schedules
from probes.watch.models import Schedule
"""
_BEFORE = """
for slug in ("dev", "staging", "prod"):
    schedules.watch(SYSTEM, lookup.environment(slug), 5)
Schedule.objects.update(process="elsewhere:1")
Schedule.objects.filter(environment__slug="prod").update(state="broken")
"""
_SINCE = """
schedules.stop(SYSTEM, lookup.environment("staging"))
Schedule.objects.filter(environment__slug="dev").update(state="broken", minutes=9)
Schedule.objects.filter(environment__slug="prod").update(state="quiet", for_prod=False)
"""
_SHOW = """
for schedule in Schedule.objects.order_by("pk"):
    print(schedule.environment, schedule.minutes, schedule.state, schedule.for_prod, repr(schedule.process))
"""


def test_a_restore_brings_back_no_stopped_watch_claim_or_confirmation_and_keeps_what_was_said(embedded, tmp_path):
    watched = embedded.run("env", "watch", "dev", "--every", "5")
    assert "no value yet" in watched.stdout
    assert "No alert destination covers dev" in watched.stderr
    embedded.python(_WATCH + _BEFORE)
    embedded.run("backup", tmp_path / "backup")
    embedded.python(_WATCH + _SINCE)
    embedded.run("restore", tmp_path / "backup", "--yes")
    assert embedded.python(_WATCH + _SHOW).splitlines() == ["dev 5 broken False ''", "prod 5 quiet False ''"]
