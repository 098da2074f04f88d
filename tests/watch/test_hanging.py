import threading

from probes.audit.actors import SYSTEM
from probes.environments import changes
from probes.watch import schedules
from probes.watch.models import Schedule, State
from tests.support.site import wait_for
from tests.support.target import CHAT, Target


def test_a_hanging_target_that_fills_its_slots_keeps_no_working_one_waiting(
    transactional_db, edit, target, monkeypatch
):
    changes.create_first()
    monkeypatch.setitem(schedules._slots, State.BROKEN, threading.BoundedSemaphore(1))
    released = threading.Event()

    def hang(_):
        released.wait()

    with Target() as hanging:
        hanging.on(CHAT, hang)
        for slug in ("staging", "prod"):
            schedules.watch(SYSTEM, edit(slug, hanging.settings), 60)
        Schedule.objects.update(state=State.BROKEN)
        schedules.watch(SYSTEM, edit("dev", target.settings), 60)
        try:
            schedules.start_due()
            wait_for(lambda: hanging.sent_to(CHAT))
            wait_for(lambda: Schedule.objects.get(environment__slug="dev").recent == "p")
            assert [schedule.environment.slug for schedule in Schedule.objects.exclude(process="")] == ["staging"]
        finally:
            released.set()
            for thread in threading.enumerate():
                if thread.name == "check":
                    thread.join(60)
