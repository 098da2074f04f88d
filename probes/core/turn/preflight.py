"""The reasons to end a turn before its script runs."""

from dataclasses import replace

from probes.core.config.settings import Config
from probes.core.diagnosis.finding import confirmed
from probes.core.diagnosis.verdict import Outcome, Verdict
from probes.core.turn.conversation import ConversationState


def blank_prompt(conversation: ConversationState) -> Verdict:
    fact = "The prompt has no text."
    if conversation.ended:
        fact += " Three blank prompts end a conversation."
    return Verdict(Outcome.INVALID_INJECTION, finding=confirmed("prompt_blank", fact))


def incomplete_settings(config: Config) -> Verdict | None:
    """An uploaded script may never reach the line that reads a key, so it is given its chance."""
    if not (config.script.bundled and (problems := config.problems())):
        return None
    finding = confirmed("config_incomplete", *(f"{name}: {text}" for name, text in problems.items()))
    key = next(key for key in config.script.keys if key.name in problems)
    return Verdict(Outcome.ERROR, finding=replace(finding, setting=key.setting))
