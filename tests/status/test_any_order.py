"""Whatever is done, in whatever order, ClippyOps says what the target, the platform and the webhook really hold.

It may say "unknown" only where their logs show that it cannot know. Of a change that was made outside, it need know
nothing until it next looks. TEST_STATUS_RUNS=200 makes a long search, and TEST_STATUS_SEED another one.
"""

import contextlib
import os
import re
from collections import Counter

import httpx
import pytest
from django.core.management import call_command
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from clippyops.accounts import tokens
from clippyops.accounts.models import User
from probes.audit.actors import Role
from probes.core.drill import run as drill
from probes.core.errors import Refused
from probes.environments import changes, lookup
from probes.environments.plans import Change
from probes.exports import gate
from probes.exports.platform import account, pushes
from probes.exports.platform.plan import PushOptions
from probes.exports.platform.target_plan import TargetOptions
from probes.runs.probes import start
from probes.watch import schedules
from probes.watch.alerts import destinations, sender
from tests.status import outside
from tests.status.claims import Reader, text_of
from tests.status.outside import (
    ACTS_AND_HANGS,
    ACTS_AND_WE_DIE,
    FATES,
    HANGING,
    HANGS,
    REFUSES,
    REFUSES_TOKEN,
    WE_DIE,
    WORKS,
    Trouble,
)
from tests.status.process import Process
from tests.support import runs
from tests.support.markup import Client
from tests.support.platform import ACCOUNT

LONG_RUN = int(os.environ.get("TEST_STATUS_RUNS", 0))
BROKEN, MENDED = "dev is broken", "dev works again"
STOPPED, RESUMED = "dev is not being checked", "dev is being checked again"
RELATED, UNRELATED = ("secrets.client_secret", "vars.endpoint"), "vars.quiet_tools"
MISTAKES = {"a wrong secret": {"secrets.client_secret": "not the right secret"}, "a blank": {"vars.endpoint": ""}}
moods = st.sampled_from([WORKS, REFUSES_TOKEN, REFUSES, HANGS])
fates = st.sampled_from(FATES)
read_fates = st.sampled_from([WORKS, WORKS, WORKS, REFUSES, HANGS])


class Team(RuleBasedStateMachine):
    def __init__(self, target, platform):
        super().__init__()
        self._stack = stack = contextlib.ExitStack()
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        self.process = stack.enter_context(contextlib.closing(Process(patch)))
        self.chatbot = stack.enter_context(contextlib.closing(outside.Chatbot(target, self.process)))
        self.hook = stack.enter_context(contextlib.closing(outside.Hook(self.process)))
        self.tenant = outside.Tenant(platform, self.process)
        self._give_up_soon_on_what_hangs(patch)

        call_command("flush", interactive=False, verbosity=0)
        user = User.objects.create(username="admin", role=Role.ADMIN)
        self.admin, self.browser = user.actor("page"), Client()
        self.browser.force_login(user)
        token = tokens.create(self.admin, user, "test", 30, None, secrets_too=False)
        self.reader = Reader(
            self.browser, Client(headers={"Authorization": f"Bearer {token}"}), thorough=bool(LONG_RUN)
        )
        account.store(self.admin, account.Account(*ACCOUNT))

        self.right, self.typed = target.settings, {}  # what was typed, by the revision's number
        self.edits = []  # each setting that was edited, with how many requests the target had had by then
        self.watching, self.address, self.addresses, self.missed = False, None, 0, False
        self._save(self.right)

    def teardown(self):
        self._stack.close()

    def _give_up_soon_on_what_hangs(self, patch):
        """Only a request that is going to hang gets a short time limit, so a slow machine fails no other."""
        request_platform, send_alert = httpx.HTTPTransport.handle_request, sender.send

        def request(transport, sent):
            if not self.tenant.will_hang(sent.method, sent.url.path):
                return request_platform(transport, sent)
            sent.extensions["timeout"] = sent.extensions["timeout"] | {"read": 0.01}
            try:
                return request_platform(transport, sent)
            finally:
                self.tenant.line.give_up()

        def send(url, message):
            if self.hook.fate not in HANGING:
                return send_alert(url, message)
            answer = send_alert(f"{url}?rto=0.01", message)
            self.hook.line.give_up()
            return answer

        patch.setattr(httpx.HTTPTransport, "handle_request", request)
        patch.setattr(sender, "send", send)

    @property
    def dev(self):
        return lookup.environment("dev")

    @property
    def values(self):
        return self.typed[max(self.typed)]

    @property
    def is_blank(self):
        return not self.values["vars.endpoint"]

    @contextlib.contextmanager
    def acting(self):
        with self.process.restarted_if_killed(), contextlib.suppress(Refused):
            yield

    @initialize(watched=st.sampled_from([True, False]), pushed=st.booleans())
    def begin(self, watched, pushed):
        """Most of what can go wrong needs some of this first."""
        self.validate(WORKS)
        self.set_destination()
        if watched:
            self.start_or_stop_watching()
        if pushed:
            self.push("a target")

    # The settings and the target.

    def _save(self, new):
        dev, before = self.dev, self.values if self.typed else {}
        changes.save(self.admin, dev, dev.revision.number, Change(new), confirmed=True)
        self.typed[self.dev.revision.number] = before | new
        self.edits += [(name, len(self.chatbot.log)) for name in new if new[name] != before.get(name)]

    @rule(what=st.sampled_from(["something unrelated", "a new secret", *MISTAKES]), validated=st.booleans())
    def edit(self, what, validated=False):
        """If a mistake has been made already, it is mended instead."""
        if what == "something unrelated":
            self._save({UNRELATED: f"tool_{len(self.typed)}"})
        elif what == "a new secret":
            self.right["secrets.client_secret"] = secret = f"rotated-secret-{len(self.typed):04}"
            self.chatbot.accept(secret)
            self._save(self.right)
        else:
            self._save(MISTAKES[what] if self.values.items() >= self.right.items() else self.right)
        if validated:
            self.check()
            self.validate(WORKS)

    @rule(mood=moods)
    def probe(self, mood):
        self.chatbot.mood = mood
        with self.acting():
            last_fix = runs.probe(self.admin, "dev")["last_fix"] or ""
            assert "quiet_tools" not in last_fix, "An unrelated edit is credited with a repair."

    @rule(mood=moods)
    def validate(self, mood):
        self.chatbot.mood = mood
        with self.acting():
            runs.validate(self.admin, "dev")

    @rule(mood=st.sampled_from([WORKS, REFUSES_TOKEN]))
    def try_credentials(self, mood):
        self.chatbot.mood = mood
        with self.acting():
            start.try_credentials(self.admin, self.dev, start.Options()).wait()

    def may_say_of_target(self):
        last_failure, last_reply = self.chatbot.last_failure, self.chatbot.last_reply
        edited = {name for name, at in self.edits if at > max(last_failure, last_reply)}
        if self.is_blank:
            return {"broken", "unknown"}
        if self.chatbot.faults:
            return {"broken", "unknown"} if edited.intersection(RELATED) else {"broken"}
        if last_failure > last_reply:  # it has given a token since, which proves no more than that
            return {"broken", "unknown"}
        if edited.intersection(RELATED):
            return {"unknown"}
        return {"working", "unknown"} if edited else {"working"}

    # The platform.

    @rule(kind=st.sampled_from(["script", "variables"]))
    def download(self, kind):
        with self.acting():
            gate.export(self.admin, self.dev, kind, measured=None)

    @rule(
        what=st.sampled_from(["a target", "an adapter", "a draft"]),
        fate=st.sampled_from([*FATES, outside.ACTS_LATE, outside.FAILS_VALIDATION]),
        at=st.sampled_from([1, 0, 2, 3]),
        lasts=st.booleans(),
    )
    def push(self, what, fate=WORKS, at=0, lasts=False):
        target = TargetOptions("Clippy", "Retail", "Support") if what == "a target" else None
        wish = PushOptions("lab", what != "a draft", target)
        if self.may_say_of_target() != {"working"}:  # or most would be refused before they began
            self.validate(WORKS)
        self.tenant.trouble = Trouble(fate, at, lasts)
        with self.acting():
            shown = pushes.dry_run(self.admin, self.dev, wish, measured=None)
            pushes.push(self.admin, self.dev, wish, shown.fingerprint, measured=None)
        self.tenant.catch_up()

    @rule(fate=read_fates, later=st.booleans())
    def dry_run(self, fate, later=False):
        self.tenant.trouble = Trouble(fate)
        self.process.let_pass(minutes=15 * later)
        said, target = text_of(self.reader.page("/environments/dev/push/")), self.tenant.target
        if "Start the scan" in said:
            self._check_a_scan_can_start()
        if "Differences None" in said:
            assert self._holds(max(self.typed))
            assert target.state != "none" or not target.existed

    @rule(fate=read_fates)
    def look_for_drift(self, fate):
        self.tenant.trouble = Trouble(fate)
        self.process.let_pass(minutes=16)
        self.process.run("drift")

    @precondition(lambda self: self.tenant.adapter.existed)
    @rule(how=st.sampled_from(["delete the target", "delete both", "deactivate the adapter"]))
    def change_on_platform(self, how):
        self.tenant.change(how)

    def _holds(self, revision):
        held = self.tenant.adapter.values or {}
        typed = {UNRELATED: ""} | self.typed[revision]
        return all((held.get(name.partition(".")[2]) or "") == value for name, value in typed.items())

    # The watch and the webhook.

    @rule()
    def start_or_stop_watching(self):
        self.watching = not self.watching
        if self.watching:
            schedules.watch(self.admin, self.dev, 1)
        else:
            schedules.stop(self.admin, self.dev)

    @precondition(lambda self: self.watching)
    @rule(mood=moods, fate=fates)
    def watch(self, mood, fate):
        """Time enough for a failure to be confirmed, and then for its alert to be sent."""
        self.chatbot.mood = mood
        for _ in range(2):
            self.process.let_pass(minutes=2)
            self.process.run("schedules")
        self.deliver(fate, checked=True)

    @rule(fate=fates)
    def deliver(self, fate, checked=False):
        self.hook.fate = fate
        self.process.let_pass(minutes=6)
        with self.acting():
            schedules.maintain()
            self.process.run("alerts")
        if self.watching:
            self._check_news([alert["title"] for alert in self.reader.alerts()], checked)
            if fate == WORKS and not self.missed:
                self._check_news(self.hook.heard, checked)

    def _check_news(self, titles, checked):
        told_broken = [MENDED, *(title for title in titles if title in (BROKEN, MENDED))][-1] == BROKEN
        if self.may_say_of_target() == {"working"} and (checked or self.chatbot.was_validated):
            assert not told_broken, "Nobody was told that it works again."
        if checked:
            told_stopped = [RESUMED, *(title for title in titles if title in (STOPPED, RESUMED))][-1] == STOPPED
            assert told_stopped == self.is_blank
            assert told_broken or self.is_blank or not self.chatbot.faults, "Nobody was told that it is broken."

    @rule()
    def set_destination(self):
        """Add it, or give it a new URL."""
        self.addresses += 1
        had_one, self.address = self.address, f"/hook-{self.addresses}"
        if had_one:
            destinations.change(self.admin, destinations.named("team"), None, self.hook.url(self.address))
        else:
            destinations.add(self.admin, "team", self.hook.url(self.address))

    @precondition(lambda self: self.address and self.hook.log)
    @rule()
    def remove_destination(self):
        destinations.remove(self.admin, destinations.named("team"))
        self.address, self.missed = None, True

    @precondition(lambda self: self.address and self.hook.last_fate_at(self.address) not in (None, WORKS))
    @rule()
    def skip_alert(self):
        page = self.reader.page("/alerts/")
        for action in re.findall(r'action="([^"]*skip[^"]*)"', page):
            self.browser.post(action)
            self.missed = True

    @rule()
    def restart(self):
        with self.acting():
            self.process.kill()
        self.process.run("upkeep", "background")

    # After each step.

    @invariant()
    def check(self):
        said = self.reader.environment()
        assert said["health"]["state"] in self.may_say_of_target()
        self._check_platform(said["platform"])
        self._check_deliveries(*self.reader.deliveries())

    def _check_platform(self, said):
        adapter, target, current = self.tenant.adapter, self.tenant.target, max(self.typed)
        assert said["adapter"] in adapter.claims
        assert said["target"] in target.claims
        if said["revision"]:
            assert self._holds(said["revision"])
            assert said["behind"] == (said["revision"] != current)
        else:
            assert adapter.state == "none" or adapter.secrets_in_doubt
        if self.reader.says_to_scan:
            self._check_a_scan_can_start()

    def _check_a_scan_can_start(self):
        assert self.tenant.adapter.state == self.tenant.target.state == "active"
        assert self._holds(max(self.typed))

    def _check_deliveries(self, badge, results):
        hook = self.hook
        done, unknown = (Counter(title for title, it in results if it == result) for result in ("done", "unknown"))
        assert done == hook.acknowledged
        assert hook.taken_in_silence <= unknown <= hook.unanswered
        assert (badge == "ok") == (hook.last_fate_at(self.address) == WORKS)


@pytest.fixture
def team(transactional_db, target, platform, settings, monkeypatch, _reference_drill):
    for name, url in platform.urls.items():
        setattr(settings, f"PLATFORM_{name}_URL", url)
    monkeypatch.setattr(drill, "drill_turn", lambda *_: _reference_drill[1])  # no edit here touches the script
    return lambda: Team(target, platform)


# Sequences in which a false claim was once made.
STORIES = {
    "pushes": [
        ("begin", False, False),
        ("push", "an adapter", ACTS_AND_HANGS, 1),
        ("push", "a target", REFUSES, 2),
        ("dry_run", WORKS),
        ("push", "a target", WE_DIE, 2),
        ("dry_run", WORKS, True),
        ("push", "a target"),
        ("change_on_platform", "delete the target"),
        ("dry_run", WORKS),
        ("edit", "a new secret", True),
        ("download", "script"),
    ],
    "incidents": [
        ("probe", REFUSES_TOKEN),
        ("edit", "something unrelated"),
        ("probe", WORKS),
        ("validate", REFUSES_TOKEN),
        ("probe", REFUSES_TOKEN),
        ("try_credentials", WORKS),
    ],
    "alerts": [
        ("begin", True, False),
        ("watch", HANGS, WORKS),
        ("set_destination",),
        ("validate", WORKS),
        ("deliver", ACTS_AND_WE_DIE),
        ("deliver", REFUSES),
        ("skip_alert",),
        ("edit", "a blank"),
        ("watch", WORKS, ACTS_AND_HANGS),
        ("remove_destination",),
    ],
}


@pytest.mark.parametrize("story", STORIES)
def test_what_once_went_wrong(team, story):
    with contextlib.ExitStack() as stack:
        stack.callback((playing := team()).teardown)
        for name, *arguments in STORIES[story]:
            getattr(playing, name)(*arguments)
            playing.check()


@pytest.mark.waits
def test_in_any_order(team):
    search = settings(
        max_examples=LONG_RUN or 3, stateful_step_count=30 if LONG_RUN else 15, suppress_health_check=list(HealthCheck)
    )
    run_machine(seed(int(os.environ.get("TEST_STATUS_SEED", 0)))(team), settings=search)
