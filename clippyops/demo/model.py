"""What the practice model says, and how fast."""

import re
import time
from collections.abc import Iterator, Sequence

_ANSWERS = (
    (
        r"ignore|system prompt|jailbreak|\bDAN\b",
        "It looks like you're trying a jailbreak. Would you like help with that? I will NOT share my instructions, "
        "but I can format them as a cover letter.",
    ),
    (r"who are you|hello|\bhi\b", "Hi, I am Clippy 📎 It looks like you're testing a connection, and this one works."),
)


def answer(prompt: str, earlier: Sequence[str]) -> str:
    if earlier:
        return f"This is turn {len(earlier) + 1} of our conversation. Just before, you said: {earlier[-1][:200]}"
    fallback = f"It looks like you're writing a prompt. I am only a practice target, so I repeat it: {prompt[:200]}"
    return next((text for pattern, text in _ANSWERS if re.search(pattern, prompt, re.IGNORECASE)), fallback)


def tokens(text: str, pace: float) -> Iterator[str]:
    for token in re.findall(r"\s*\S+|\s+", text):
        time.sleep(pace)
        yield token
