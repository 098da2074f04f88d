"""The fixes that hold only for a demo environment, whose target is the practice one."""

from probes.core.diagnosis.finding import Diagnosis

_SECRET = "practice-makes-perfect"  # that of the practice provider, which guards nothing
_FIXES = {
    "connection_refused": "This is a demo environment, and its practice target runs only with `serve --demo`.",
    "client_secret_wrong": f"This is a demo environment. Set client_secret to the practice secret, `{_SECRET}`.",
}


def advise(diagnosis: Diagnosis) -> None:
    diagnosis["fix"] = _FIXES.get(diagnosis["cause"], diagnosis["fix"])
