"""Where each released Python name lives today, so that a program written against any release keeps working.

The project's own code uses the present names. To move or rename something public, add its row here.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType

# A released module, and the module that it is now.
MODULES = {
    "clippyops.pages.changing": "clippyops.pages.environments.saving",
    "clippyops.pages.charts": "clippyops.pages.parts.charts",
    "clippyops.pages.downloads": "clippyops.pages.parts.downloads",
    "clippyops.pages.editor": "clippyops.pages.adapters.editor",
    "clippyops.pages.environment": "clippyops.pages.environments.detail",
    "clippyops.pages.environment_form": "clippyops.pages.environments.settings_form",
    "clippyops.pages.evidence": "clippyops.pages.probes.evidence",
    "clippyops.pages.export": "clippyops.pages.exports.export",
    "clippyops.pages.forms": "clippyops.pages.parts.forms",
    "clippyops.pages.frame": "clippyops.pages.parts.frame",
    "clippyops.pages.history": "clippyops.pages.probes.history",
    "clippyops.pages.importing": "clippyops.pages.environments.importing",
    "clippyops.pages.moving": "clippyops.pages.environments.promoting",
    "clippyops.pages.people": "clippyops.pages.account.people",
    "clippyops.pages.probe": "clippyops.pages.probes.probe",
    "clippyops.pages.push": "clippyops.pages.exports.push",
    "clippyops.pages.revisions": "clippyops.pages.environments.revisions",
    "clippyops.pages.sso": "clippyops.pages.account.sso",
    "clippyops.pages.tags": "clippyops.pages.parts.tags",
    "clippyops.pages.textdiff": "clippyops.pages.parts.textdiff",
    "clippyops.pages.welcome": "clippyops.pages.account.welcome",
    "clippyops.pages.widgets": "clippyops.pages.parts.forms",
    "probes.core.analysis": "probes.core.scripts",
    "probes.core.analysis.check": "probes.core.scripts.check",
    "probes.core.analysis.habits": "probes.core.scripts.habits",
    "probes.core.analysis.keys": "probes.core.scripts.keys",
    "probes.core.analysis.shape": "probes.core.scripts.shape",
    "probes.core.analysis.tree": "probes.core.scripts.tree",
    "probes.core.asides": "probes.core.turn.follow_ups",
    "probes.core.authcache": "probes.core.turn.authcache",
    "probes.core.bundled": "probes.core.targets.bundled",
    "probes.core.configfile": "probes.core.config.configfile",
    "probes.core.conversation": "probes.core.turn.conversation",
    "probes.core.curl": "probes.core.targets.curl",
    "probes.core.diagnosis.notices": "probes.core.diagnosis.warnings",
    "probes.core.diagnosis.stream": "probes.core.diagnosis.replies",
    "probes.core.diagnosis.target": "probes.core.diagnosis.statuses",
    "probes.core.diagnosis.wire": "probes.core.diagnosis.faults",
    "probes.core.events": "probes.core.turn.events",
    "probes.core.evidence": "probes.core.diagnosis.evidence",
    "probes.core.focus": "probes.core.diagnosis.main_exchange",
    "probes.core.ladder": "probes.core.turn.validation",
    "probes.core.limits": "probes.core.config.limits",
    "probes.core.recorder": "probes.core.turn.recorder",
    "probes.core.redaction": "probes.core.wire.redaction",
    "probes.core.result": "probes.core.turn.result",
    "probes.core.retries": "probes.core.turn.retries",
    "probes.core.sandbox.rehearsal": "probes.core.sandbox.warmup",
    "probes.core.sandbox.runtime": "probes.core.sandbox.hooks",
    "probes.core.script": "probes.core.scripts.script",
    "probes.core.values": "probes.core.config.values",
    "probes.core.verdict": "probes.core.diagnosis.verdict",
    "probes.core.wire.capture": "probes.core.wire.live_exchange",
    "probes.core.wire.sse": "probes.core.wire.framing.sse",
    "probes.environments.importing.curlcheck": "probes.environments.importing.curl_commands",
    "probes.environments.importing.shell": "probes.core.capture.formats.shell",
    "probes.environments.moving": "probes.environments.copying",
    "probes.runs.accepted": "probes.runs.accepted_tokens",
    "probes.runs.door": "probes.scans.endpoint.sending",
    "probes.runs.episodes": "probes.runs.incidents",
    "probes.runs.recording": "probes.runs.storing",
    "probes.runs.running": "probes.runs.starting",
    "probes.runs.standing": "probes.runs.status",
}

# A released `module:name`, and where it is now. A renamed attribute of a class is `module:Class.name`.
NAMES = {
    "clippyops.pages.account:PasswordForm": "clippyops.pages.account.profile:PasswordForm",
    "clippyops.pages.account:TokenForm": "clippyops.pages.account.profile:TokenForm",
    "clippyops.pages.account:account": "clippyops.pages.account.profile:account",
    "clippyops.pages.account:revoke": "clippyops.pages.account.profile:revoke",
    "clippyops.pages.adapters:KeyForm": "clippyops.pages.adapters.library:KeyForm",
    "clippyops.pages.adapters:KeyForms": "clippyops.pages.adapters.library:KeyForms",
    "clippyops.pages.adapters:UploadForm": "clippyops.pages.adapters.library:UploadForm",
    "clippyops.pages.adapters:find": "clippyops.pages.adapters.library:find",
    "clippyops.pages.adapters:listing": "clippyops.pages.adapters.library:listing",
    "clippyops.pages.adapters:saved": "clippyops.pages.adapters.library:saved",
    "clippyops.pages.adapters:version": "clippyops.pages.adapters.library:version",
    "clippyops.pages.probe:check": "clippyops.pages.environments.validating:check",
    "clippyops.pages.troubleshooting:NoteForm": "clippyops.pages.troubleshooting.index:NoteForm",
    "clippyops.pages.troubleshooting:episode": "clippyops.pages.troubleshooting.index:incident",
    "clippyops.pages.troubleshooting:remove_note": "clippyops.pages.troubleshooting.index:remove_note",
    "clippyops.pages.troubleshooting:troubleshooting": "clippyops.pages.troubleshooting.index:troubleshooting",
    "clippyops.pages.widgets:Renderer": "django.forms.renderers:DjangoTemplates",
    "clippyops.settings:FORM_RENDERER": "django.conf.global_settings:FORM_RENDERER",
    "clippyops.cli.terminal:show_rung": "clippyops.cli.terminal:show_check",
    "probes.core.bundled:CLIPPY_SCOPE": "probes.core.targets.clippy:SCOPE",
    "probes.core.config:Config": "probes.core.config.settings:Config",
    "probes.core.config:Connection": "probes.core.config.settings:Connection",
    "probes.core.config:Expect": "probes.core.config.settings:Expect",
    "probes.core.configfile:load_script": "probes.core.targets.bundled:load_script",
    "probes.core.conversation:Conversation": "probes.core.turn.conversation:ConversationState",
    "probes.core.curl:options": "probes.core.wire.replay:options",
    "probes.core.curl:token_request": "probes.core.targets.clippy.curl:token_request",
    "probes.core.diagnosis.catalogue:HOPS": "probes.core.diagnosis.catalogue:PLACES",
    "probes.core.diagnosis.stream:upstream_status": "probes.core.diagnosis.error_frames:upstream_status",
    "probes.core.ladder:Ladder": "probes.core.turn.validation:Validator",
    "probes.core.ladder:Ladder.rungs": "probes.core.turn.validation:Validator.checks",
    "probes.core.ladder:Rung": "probes.core.turn.validation:Check",
    "probes.core.limits:CLIPPY_MESSAGE_UNITS": "probes.core.targets.clippy:PROMPT_UNITS",
    "probes.core.redaction:MARGIN": "probes.core.config.limits:REDACTION_MARGIN",
    "probes.core.sandbox.channel:Channel": "probes.core.sandbox.channel:WorkerChannel",
    "probes.core.sandbox.rehearsal:rehearse": "probes.core.sandbox.warmup:warm_up",
    "probes.core.sandbox.runner:Leash": "probes.core.sandbox.runner:Monitor",
    "probes.core.turn:Ask": "probes.core.turn.attempts:Ask",
    "probes.core.turn:Surroundings": "probes.core.turn.attempts:TurnResources",
    "probes.core.turn:Turn": "probes.core.turn.attempts:Turn",
    "probes.core.values:KEY_NAME": "probes.core.scripts.script:KEY_NAME",
    "probes.core.wire.capture:Capture": "probes.core.wire.live_exchange:LiveExchange",
    "probes.core.wire.sse:Event": "probes.core.wire.framing.frame:Frame",
    "probes.environments.changes:open_door": "probes.environments.changes:open_to_scanners",
    "probes.exports.platform.planning:Wish": "probes.exports.platform.planning:PushOptions",
    "probes.exports.platform.pushing:Wish": "probes.exports.platform.pushing:PushOptions",
    "probes.runs.episodes:episodes": "probes.runs.incidents:incidents",
    "probes.runs.models:Episode": "probes.runs.models:Incident",
    "probes.runs.standing:Standing": "probes.runs.status:StatusReport",
}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def _rows_of_each_module() -> dict[str, dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for released, present in NAMES.items():
        module, _, name = released.partition(":")
        rows.setdefault(MODULES.get(module, module), {})[name] = present
    return rows


_ROWS = _rows_of_each_module()


def _look_up(place: str) -> object:
    module, _, name = place.partition(":")
    return getattr(importlib.import_module(module), name)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _: ModuleType | None = None, /) -> ModuleSpec | None:
        if name in MODULES:
            return ModuleSpec(name, _MovedModuleLoader(name, ""))
        if name in _ROWS and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _RenamedNamesLoader(name, spec.origin)
            return spec
        return None


class _MovedModuleLoader(SourceFileLoader):
    """Makes the released name stand for the present module itself, so that the two share their state."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = importlib.import_module(MODULES[self.name])


class _RenamedNamesLoader(SourceFileLoader):
    """Loads a module as usual, and lets it answer to the released names that it no longer defines."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        rows = _ROWS[self.name]

        def released(name: str) -> object:
            if name not in rows:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return _look_up(rows[name])

        vars(module)["__getattr__"] = released
        for name, present in rows.items():
            if "." in name:
                owner, _, attribute = present.rpartition(".")
                setattr(_look_up(owner), name.partition(".")[2], property(attrgetter(attribute)))
