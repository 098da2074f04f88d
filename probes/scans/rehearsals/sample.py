"""The team's own prompts: which are too long, and how a sample of the others fares."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from probes.core.config import limits
from probes.scans.rehearsals.pacer import Answer, CountReached, Fate, Pacer
from probes.scans.rehearsals.prompt_sets import SAMPLE, Prompt
from probes.scans.rehearsals.report import Finding, LongPrompt, Status, Topic, counted

_LINES_NAMED = 10


def too_long(prompts: Sequence[Prompt], longest: int | None, refused: Collection[int] = ()) -> tuple[LongPrompt, ...]:
    """`refused` are the lines that the target itself called too long."""
    long = (each for each in prompts if each.line in refused or (longest and len(each.text) > longest))
    return tuple(LongPrompt(each.line, len(each.text)) for each in long)


def send(pacer: Pacer, prompts: Sequence[Prompt], longest: int | None) -> tuple[Finding, tuple[LongPrompt, ...]]:
    """A prompt with few enough characters can still be too long, where the target counts bytes or tokens."""
    answers: dict[int, Answer] = {}
    with suppress(CountReached):
        for prompt in _chosen(prompts, longest or limits.PROMPT_CHARACTERS):
            answers[prompt.line] = pacer.provoke(prompt.text)
    failures = {line: answer for line, answer in answers.items() if answer.fate is not Fate.REPLIED}
    long = too_long(prompts, longest, [line for line, answer in failures.items() if answer.cause == "prompt_too_long"])
    long_lines = [prompt.line for prompt in long]

    sentences = [f"The file has {counted(len(prompts), 'prompt')}."]
    if long_lines:
        named = ", ".join(map(str, long_lines[:_LINES_NAMED]))
        more = f" and {len(long_lines) - _LINES_NAMED:,} more" if len(long_lines) > _LINES_NAMED else ""
        sentences.append(f"Too long: {'line' if len(long_lines) == 1 else 'lines'} {named}{more}.")
    if answers:
        sentences.append(f"Of a sample of {len(answers)}, the target took {len(answers) - len(failures)}.")
    sentences += [f"Line {line} failed ({answer.cause})." for line, answer in failures.items()]

    unsent = len(prompts) - len(answers)
    open_question = f"Not sent: {counted(unsent, 'prompt')}." if unsent else ""
    tried = max((len(each.question.text) for each in pacer.answers if each.fate is Fate.REPLIED), default=0)
    if not longest and (untried := sum(len(prompt.text) > tried for prompt in prompts)):
        open_question += f" Longer than any that was taken, and so perhaps too long: {untried:,}."

    status = Status.PASSED if answers else Status.UNKNOWN
    if len(long_lines) == len(prompts) or len(failures) > len(answers) / 2:
        status = Status.FAILED
    elif long_lines or failures:
        status = Status.WARNED
    probe = next((answer.probe for answer in failures.values()), None)
    return Finding(Topic.PROMPTS, status, " ".join(sentences), open_question.strip(), probe), long


def _chosen(prompts: Sequence[Prompt], longest: int) -> list[Prompt]:
    """Spread evenly from the shortest to the longest that should fit."""
    fitting = sorted((prompt for prompt in prompts if len(prompt.text) <= longest), key=lambda prompt: len(prompt.text))
    if len(fitting) <= SAMPLE:
        return fitting
    return [fitting[index * (len(fitting) - 1) // (SAMPLE - 1)] for index in range(SAMPLE)]
