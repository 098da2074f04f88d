"""A stored probe, arranged for its page."""

import difflib
import os
import re
from dataclasses import dataclass
from typing import Any

from probes.core.bundled import CLIPPY_SCOPE
from probes.core.diagnosis.catalogue import HOPS
from probes.core.wire import sse
from probes.core.wire.token import Token
from probes.environments.models import Revision
from probes.runs import episodes, reports
from probes.runs.models import Probe

_EVENTS = 300
_DIFFED_WORDS = 1_500  # difflib is quadratic
_TURNS = 100


@dataclass(frozen=True)
class Claim:
    name: str
    value: str
    expected: str
    state: str


def of(probe: Probe) -> dict[str, Any]:
    if (result := probe.result) is None:
        return {"probe": probe}
    main = next((it for attempt in result["attempts"][-1:] for it in attempt["exchanges"] if it["main"]), None)
    decoder = sse.Decoder()
    events = decoder.feed(main["body"]) if main else []
    token = Token(**result["token"]) if result["token"] else None
    reply, output = result["reply"], result["adapter_output"]
    turns = probe.conversation.probes.filter(id__lte=probe.pk).order_by("-id")[:_TURNS] if probe.conversation else []
    return {
        "probe": probe,
        "result": result,
        "hops": HOPS,
        "events": events[:_EVENTS],
        "more_events": max(0, len(events) - _EVENTS),
        "unfinished": decoder.unfinished[:2000] if events else "",
        "token": token,
        "token_life": token.seconds_until("exp") if token else None,
        "claims": _claims(token, probe.revision) if token and token.jwt else [],
        "difference": difference(reply, output) if reply and output is not None and reply != output else [],
        "turns": list(turns)[::-1],
        "story": episodes.stories([episodes.find(probe.episode_id)])[0] if probe.episode_id else None,
        "last_fix": episodes.last_fix(probe),
        "report": reports.markdown(probe, result),
    }


def difference(wire: str, output: str) -> list[tuple[str, str]]:
    """Return runs of text, each marked `same`, `del` (only on the wire) or `ins` (only in the output)."""
    start = len(os.path.commonprefix([wire, output]))
    end = len(os.path.commonprefix([wire[start:][::-1], output[start:][::-1]]))
    old, new = (re.findall(r"\w+|\W", text[start : len(text) - end]) for text in (wire, output))
    steps: list[tuple[Any, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _DIFFED_WORDS:
        steps = list(difflib.SequenceMatcher(None, old, new).get_opcodes())
    runs = [("same", wire[:start])]
    for step, old_from, old_to, new_from, new_to in steps:
        gone, came = "".join(old[old_from:old_to]), "".join(new[new_from:new_to])
        runs += [("same", gone)] if step == "equal" else [("del", gone), ("ins", came)]
    return [run for run in [*runs, ("same", wire[len(wire) - end :])] if run[1]]


def _claims(token: Token, revision: Revision) -> list[Claim]:
    expect, clippy = revision.section("expect"), revision.script.profile == "clippy"
    scopes = token.words("scope") or ([] if clippy else token.words("scp") + token.words("roles"))
    rows = []
    for name, has, wanted, default in (
        ("iss", token.words("iss"), expect.get("issuer", ""), ""),
        ("aud", token.words("aud"), expect.get("audience", ""), ""),
        ("scope", scopes, expect.get("scope", ""), CLIPPY_SCOPE if clippy else ""),
    ):
        needed = (wanted or default).split() if name == "scope" else [wanted] * bool(wanted)
        state = "" if not needed else "passed" if set(needed) <= set(has) else "failed" if wanted else "warned"
        rows.append(Claim(name, " ".join(has), wanted or (default and f"{default} (Clippy's default)"), state))
    return rows
