"""What an outcome is called wherever a person reads it. JSON, CSV and filters keep the outcome's own name."""

OUTCOME_LABELS = {
    "ok": "Replied",
    "partial": "Cut off",
    "blocked": "Blocked by a filter",
    "empty": "Blank reply",
    "no_content": "No reply text",
    "invalid_injection": "Blank prompt",
    "error": "Failed",
    "cancelled": "Stopped",
    "running": "Running",
}


def outcome_label(outcome: str, cause: str | None = "", kind: str = "") -> str:
    """`kind` is a stored probe's. A credentials test asks for no reply, so it is never said to have got one."""
    if outcome == "partial" and cause == "content_filtered":
        return "Cut off by a filter"
    if outcome == "ok" and kind == "credentials":
        return "Token issued"
    return OUTCOME_LABELS[outcome]
