"""Every size and time limit, in one place."""

KB = 1024
MB = 1024 * KB

PROMPT_CHARACTERS = 100_000
RESPONSE_BYTES = 10 * MB
STORED_CHARACTERS = 256 * KB
TOOL_ARGUMENT_CHARACTERS = 16 * KB
CONVERSATION_CHARACTERS = 4 * MB
SCRIPT_BYTES = 256 * KB
IMPORT_BYTES = MB
CAPTURE_BYTES = 50 * MB
COMMAND_BYTES = 5 * MB  # of a capture that is not a HAR
DRILL_BYTES = 4 * MB  # of the real turn's traffic, as its worker reports it
KEYS = 200
VALUE_BYTES = 64 * KB
NOT_REPLIES = 10
NOT_REPLY_CHARACTERS = 500
REDACTION_MARGIN = 4 * VALUE_BYTES  # how far past a cut we look, for a secret that straddles it

# The platform's own limits.
TURN_SECONDS = 110.0
HTTP_SECONDS = 100.0
STATE_BYTES = 64 * KB

# What one script may use.
MEMORY_BYTES = 1024 * MB
CPU_SECONDS = 60
FILE_BYTES = 10 * MB
LOG_CHARACTERS = 64 * KB

# Workers that are kept for further turns.
IDLE_WORKERS = 32
IDLE_SECONDS = 10.0
KEPT_CPU_SECONDS = 1.0  # a worker's turns share CPU_SECONDS, so one that has used this much takes no more


def utf16_units(text: str) -> int:
    """Return the length of `text` as JavaScript counts it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
