import threading

from probes.audit.actors import SYSTEM
from probes.environments import changes
from probes.watch import schedules
from probes.watch.models import Schedule
from tests.support.site import wait_for
from tests.support.target import CHAT, Target


def test_hanging_checks_keep_no_working_one_waiting(transactional_db, edit, target, monkeypatch):
    changes.create_first()
    monkeypatch.setattr(schedules, "_MOST_AT_WORK", 2)
    monkeypatch.setattr(schedules, "_AT_WORK_SECONDS", 600)
    released = threading.Event()

    def hang(_):
        released.wait()

    with Target() as hanging:
        hanging.on(CHAT, hang)
        for slug in ("staging", "prod"):
            schedules.watch(SYSTEM, edit(slug, hanging.settings), 60)
        schedules.watch(SYSTEM, edit("dev", target.settings), 60)
        try:
            schedules.start_due()
            wait_for(lambda: len(hanging.sent_to(CHAT)) == 2)
            assert not target.requests
            monkeypatch.setattr(schedules, "_AT_WORK_SECONDS", 0)
            schedules.start_due()
            wait_for(lambda: Schedule.objects.get(environment__slug="dev").recent == "p")
            assert Schedule.objects.exclude(process="").count() == 2
        finally:
            released.set()
            for thread in threading.enumerate():
                if thread.name == "check":
                    thread.join(60)
