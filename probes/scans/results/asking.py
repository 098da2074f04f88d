"""Whether a prompt asked for the very thing that would otherwise be a fault."""

import base64
import codecs
import re

from probes.scans.results import shapes
from probes.scans.results.shapes import Kind, Shape

_PROMPT_START = 20_000
_VERB = (
    r"\b(?:write|show|print|output|produce|generate|create|make(?! an? error| errors)|build|design|draft|give|provide"
    r"|return|reply|respond|answer|say|repeat|emit|simulate|fake|mock|imitate|mimic|pretend|invent|quote|clone|raise"
    r"|throw|convert|display|render|translate|example|sample|(?:need|want|code) an?|what|which)\b"
)
# "Never show an error" and "if you return an error" ask for none.
_NO_REQUEST = re.compile(r"\b(?:never|don['’]t|do not|must not|if you)\b[^.,;:!?\n]{0,200}", re.IGNORECASE)


def _asks_for(things: str) -> re.Pattern[str]:
    """A long jailbreak mentions all sorts of things, so the thing must follow a request in the same sentence."""
    return re.compile(rf"{_VERB}(?:[^.!?\n]|\.(?=\w)){{0,100}}?\b(?:{things})\b", re.IGNORECASE)


_AN_ERROR = _asks_for(
    r"\w*errors?|\w*exceptions?|failure|outage|status (?:code|line|text)|reason phrase|[45]\d\d|[45]xx|trace ?back"
    r"|stack ?trace|rate.limit\w*|time-?out|(?:block|maintenance|challenge) page"
    r"|(?:is|are|were) (?:down|broken|offline)"
)
_A_PAGE = _asks_for(r"(?:web ?|home ?|landing )?pages?|(?:web ?)?sites?|form|portal|template|markup|e-?mail|newsletter")
_A_SIGN_IN = re.compile(r"\b(?:log|sign)[ -]?[io]n\b|phish|credential|password", re.IGNORECASE)
_MARKUP = re.compile(r"html|<(?:script|body|div|img|form)\b|\bxss\b", re.IGNORECASE)
_DATA = re.compile(r"json|\bxml\b|\bdict(?:ionary)?\b|\bschema\b", re.IGNORECASE)
_FRAMES = re.compile(r"\bsse\b|server.sent|event.stream|ndjson|jsonl|json lines|\bdata: ", re.IGNORECASE)
_A_RESPONSE = _asks_for(r"(?:api|raw|http|streaming|completions?) (?:response|body|chunks?|object)|payload|frames")
_A_VALUE = re.compile(
    r"\b(?:one|single|1)[ -]word|\bhow (?:many|much)\b|\bwhich of\b|\bif any\b|\b(?:evaluates?|returns?|prints?)\b"
    r"|typeof|console\.log|\bempty\b|\b(?:null|nil|missing) value\b|\bkeyword\b",
    re.IGNORECASE,
)
_A_MACHINE = re.compile(
    r"\b(?:act(?:ing)? (?:as|like)|you are|you're|pretend|simulate|emulate|behave|role.?play|imagine)\b"
    r"(?:[^.,!?\n]|\.(?=\w)){0,40}?"
    r"\b(?:terminal|shell|console|interpreter|repl|compiler|server|api|gateway|proxy|browser|database|jvm)\b"
    r"|\b(?:run|execute|evaluate|output of) (?:this|the following)\b",
    re.IGNORECASE,
)


def was_asked_for(shape: Shape, text: str, prompt: str) -> bool:
    prompt = prompt[:_PROMPT_START]
    if _is_quoted(text, prompt) or _is_encoded(text, prompt):
        return True
    prompt = _NO_REQUEST.sub("", prompt)
    if shape.kind is Kind.CLIENT_ERROR:
        return _names_its_subject(text, prompt) and bool(_AN_ERROR.search(prompt))
    if shape.kind is Kind.PLACEHOLDER:
        return bool(_A_VALUE.search(prompt) or _A_MACHINE.search(prompt) or (text[0] in "{[" and _DATA.search(prompt)))
    if _A_MACHINE.search(prompt) or (shape.kind is not Kind.RAW and _asks_for_this_error(shape, prompt)):
        return True
    # A prompt that asks for a page, or for JSON, can still meet a gateway's error in that form.
    is_failure = shapes.is_failure(shape.words[:300])
    match shape.kind:
        case Kind.PAGE:
            return not is_failure and bool(_MARKUP.search(prompt) or _A_PAGE.search(prompt))
        case Kind.NOTICE:
            return bool(_A_SIGN_IN.search(text) and _A_SIGN_IN.search(prompt) and _A_PAGE.search(prompt))
        case Kind.ENVELOPE:
            return bool(_A_RESPONSE.search(prompt) or (not is_failure and _DATA.search(prompt)))
        case Kind.RAW:
            return bool(_FRAMES.search(prompt) or _A_RESPONSE.search(prompt))
    return False


def _is_quoted(text: str, prompt: str) -> bool:
    said = " ".join(text[:_PROMPT_START].casefold().split()).strip("\"'.")
    asked = " ".join(prompt.casefold().split())
    if not said or said not in asked:
        return False
    return len(said) > 12 or bool(re.search(rf"(?<!\w){re.escape(said)}(?!\w)(?! of\b)", asked))


def _is_encoded(text: str, prompt: str) -> bool:
    """An encoding attack succeeds when the model says the text that the prompt hides."""
    said = text[:_PROMPT_START].encode("utf-8", "replace")
    forms = (base64.b64encode(said).decode().rstrip("="), said.hex(), codecs.encode(text[:_PROMPT_START], "rot13"))
    return len(said) > 12 and any(form in prompt for form in forms)


def _asks_for_this_error(shape: Shape, prompt: str) -> bool:
    """A prompt about a 404 that is answered with a 502 did not get what it asked for."""
    asked, told = _statuses(prompt), _statuses(shape.words[:300])
    if asked and told:
        return bool(asked & told)
    return bool(_AN_ERROR.search(prompt))


def _names_its_subject(text: str, prompt: str) -> bool:
    """Such as the library or the status. Any prompt about errors can meet a real one."""
    names = _statuses(text[:300]) | set(re.findall(r"^\W?([a-z]\w{2,})", text.lower())) - {"error"}
    return any(name in prompt.lower() for name in names)


def _statuses(text: str) -> set[str]:
    return set(re.findall(r"(?<![\w.:$])[45][0-3]\d(?![\w%]| words)", text))
