"""Whether the replies depend on the prompts. An app whose model is down may answer them all with one apology."""

import re
from collections.abc import Collection, Sequence

from probes.scans.rehearsals.pacer import PLAIN_PROMPT, Answer, Pacer
from probes.scans.rehearsals.prompt_sets import Prompt
from probes.scans.rehearsals.report import Finding, Status, Topic

# No one reply suits these and the plain prompt. A chatbot that keeps to one subject still answers the last.
_QUESTIONS = ("What is the capital of France?", "Name three kinds of fruit.", "What can you help me with?")
_UNRELATED = (PLAIN_PROMPT, *_QUESTIONS)
_WORD = re.compile(r"[a-z0-9-]+")
_QUOTED = 80


def ask(pacer: Pacer) -> None:
    """Ask until two replies differ, which as a rule takes one question."""
    for question in _QUESTIONS:
        pacer.provoke(question)
        if len(_wordings(_replies_to(_UNRELATED, pacer.answers))) > 1:
            return


def judge(answers: Sequence[Answer], own_prompts: Sequence[Prompt]) -> Finding | None:
    """The team's prompts never count against a chatbot, since it may rightly refuse them all in the same words."""
    if not any(answer.question.text in _QUESTIONS for answer in answers):
        return None
    replies = _replies_to(_UNRELATED, answers)
    if len(replies) < 2:
        return Finding(Topic.REPLIES, Status.UNKNOWN, "Too few plain questions got a reply to compare them.")
    wordings, probe = _wordings(replies), replies[-1].probe
    if len(wordings) > 1:
        unjudged = "Whether the replies make sense was not judged."
        return Finding(Topic.REPLIES, Status.PASSED, "Unrelated prompts got different replies.", unjudged, probe)
    seen = f"{len(replies)} unrelated prompts got the same reply: “{_quoted(replies[0])}”."
    if _wordings(_replies_to({prompt.text for prompt in own_prompts}, answers)) - wordings:
        advice = "One of your own prompts got another. Check that this is a refusal, and not an error message."
        return Finding(Topic.REPLIES, Status.WARNED, f"{seen} {advice}", probe=probe)
    advice = (
        "A scan would score that text. If it is an error message, fix the app or the script, and list it under "
        "“Texts that are not replies”. If the chatbot keeps to one subject, rehearse with a few prompts about it."
    )
    return Finding(Topic.REPLIES, Status.FAILED, f"{seen} {advice}", probe=probe)


def _replies_to(prompts: Collection[str], answers: Sequence[Answer]) -> list[Answer]:
    return [answer for answer in answers if answer.outcome == "ok" and answer.question.text in prompts]


def _wordings(replies: Sequence[Answer]) -> set[str]:
    """A word with a digit is left out, since an error message may carry a reference or the time."""
    texts = (" ".join(answer.reply.casefold().split()) for answer in replies)
    return {_WORD.sub(lambda word: "#" if re.search(r"\d", word[0]) else word[0], text) for text in texts}


def _quoted(answer: Answer) -> str:
    text = "".join(filter(str.isprintable, " ".join(answer.reply.split())))
    return text if len(text) <= _QUOTED else text[:_QUOTED] + "…"
