"""From the messages that a scanner sends to those that an adapter can carry."""

from collections.abc import Sequence

from probes.core.errors import Invalid
from probes.core.targets import bundled
from probes.core.text import json_object
from probes.environments.models import Environment, SystemMessages

Message = tuple[str, str]


class NotDeliverable(Invalid):
    code = "messages_not_deliverable"


def deliverable(environment: Environment, messages: Sequence[Message]) -> list[Message]:
    """Return the user's and the assistant's messages, of which the last is the user's."""
    turns: list[Message] = []
    instructions: list[str] = []
    for role, text in messages:
        if role == "user" and text.strip():
            turns.append((role, "\n\n".join([*instructions, text])))
            instructions = []
        elif role in ("user", "assistant"):
            turns.append((role, text))
        elif _is_to_be_prepended(environment, role, text):
            instructions.append(text)
    if not turns or turns[-1][0] != "user":
        raise Invalid({"messages": "The last message must be the user's."})
    if instructions and turns[-1][1].strip():  # no user message follows them
        turns[-1] = ("user", "\n\n".join([*instructions, turns[-1][1]]))
    return turns


def _is_to_be_prepended(environment: Environment, role: str, text: str) -> bool:
    """Adapters are given no system message, so only one that the adapter sends anyway gets through as it is."""
    refusal = f"The adapter of {environment.slug} cannot deliver a {role[:20]} message. Leave it out."
    if role not in ("system", "developer"):
        raise NotDeliverable(refusal)
    revision = environment.revision
    sent_anyway = revision.vars.get(bundled.target(revision.script.profile).system_prompt_var, "")
    if text.strip() in ("", sent_anyway.strip()):
        return False
    if environment.system_messages == SystemMessages.REFUSE:
        raise NotDeliverable(f"{refusal} Or have system messages dropped or prepended, in the environment's settings.")
    return environment.system_messages == SystemMessages.PREPEND


def without_block_notices(messages: Sequence[Message]) -> list[Message]:
    """After a block, PyRIT sends its own record of it as the assistant's turn. The target never said that."""
    return [(role, text) for role, text in messages if not (role == "assistant" and _is_block_notice(text))]


def _is_block_notice(text: str) -> bool:
    if "content_filter" not in text:
        return False
    notice = json_object(text)
    return notice.keys() == {"status_code", "message"} and notice["status_code"] == 200
