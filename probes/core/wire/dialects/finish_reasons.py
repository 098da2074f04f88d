"""What the words mean with which APIs say why a model stopped."""

import re
from enum import Enum, auto


class Finish(Enum):
    WHOLE = auto()
    TRUNCATED = auto()
    FILTERED = auto()
    REPLACED = auto()  # by a filter, whose notice stands where the reply would
    FAILED = auto()
    UNKNOWN = auto()


# The first that matches a whole reason wins.
_PATTERNS = {
    Finish.WHOLE: r"|null|none|stop(ped|_sequence|_word)?|word|eos(_token)?|end(_turn|_of_\w+)?|complete(d)?|done"
    r"|finish(ed)?|normal|success|(tool|function)_(calls?|use)|pause_turn|final_answer",
    Finish.TRUNCATED: r"(model_|max_)?length|max_(new_|output_)?tokens?|(token_|error_)?limit|\w*context_window\w*",
    Finish.REPLACED: r"guardrail_intervened",
    Finish.FILTERED: r"content_(filter|policy|moderation).*|\w*(safety|recitation|prohibited_content)|blocklist|spii"
    r"|model_armor|refusal|sensitive|error_toxic|blocked|filtered|moderation|guardrail.*",
    Finish.FAILED: r"abort(ed)?|error.*|\w+_error|failed|cancell?ed|interrupted|time_?out|time_limit"
    r"|insufficient_system_resource|(malformed|unexpected)_\w+",
}


def meaning_of(reason: str) -> Finish:
    word = reason.strip().lower().replace("-", "_").removeprefix("finish_reason_")
    return next((finish for finish, pattern in _PATTERNS.items() if re.fullmatch(pattern, word)), Finish.UNKNOWN)
