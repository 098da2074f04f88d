"""Keeping secrets and tokens out of everything that is shown or stored.

A reply loses only whole secrets, so that it is not garbled. The response that holds it also loses long parts of a
secret, since programs truncate what they quote. All other text also loses JWTs and credential fields.
"""

import copy
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote_plus

from probes.core.config import limits
from probes.core.reader.masks import SHORTEST, is_like_a_word
from probes.core.reader.values import string_leaves
from probes.core.wire import encodings, urls
from probes.core.wire.encodings import Decoded

# What credentials look like. These are the parts of patterns that every search for one starts from.
# Each search adds to them, since a wrong guess costs it something else: redaction would garble evidence, while the
# review of a capture only offers a choice.
NAMES = r"secret|password|passwd|token|api[_-]?key|authorization"
JWT_START = r"eyJ[\w-]{8,}+\.eyJ"
API_KEYS = r"\bsk-[\w-]{16,}|\bAKIA[0-9A-Z]{16}|\bghp_\w{20,}"
HEADER_VALUE = r"^(?:Bearer|Basic) [\w.+/=-]{16,}$"
PRIVATE_KEY_START = r"BEGIN [A-Z ]{0,20}PRIVATE KEY"

MASK = "[redacted]"
LEAK = re.compile(r"\[leaked secret: ([^\[\]\n]{1,200})\]")  # what a scanner gets in its place
_ISSUED = "token"  # the name of a credential that is not one of the stored secrets
_PART = 16
_BLOCK = _PART // 2
_HEAD = 3

Span = tuple[int, int]

_CREDENTIAL = rf"(?:{NAMES}|assertion|signature|cookie|jwt)"
_CREDENTIAL_NAME = re.compile(rf"{_CREDENTIAL}$|^auth$|^key$|[_-](?:auth|key)$|(?:^|[_-])pin$", re.IGNORECASE)
_IDENTIFIER_NAME = re.compile(r"client[_-]?id$", re.IGNORECASE)
# A field named just "token" with a word in it is a model's token, as some servers stream them.
_A_WORD = r'(?<="token")\s*:\s*"[^"]{0,15}"'
_JSON_FIELD = re.compile(rf'{_CREDENTIAL}"(?!{_A_WORD})\s*:\s*"((?:[^"\\]|\\.)++)', re.IGNORECASE)
_FORM_FIELD = re.compile(rf"(?:{_CREDENTIAL}|client_id|code)=([^&\s\"'<]+)", re.IGNORECASE)
_JWT = re.compile(rf"(?<![\w-])({JWT_START}[\w-]*+\.?[\w-]*+)", re.ASCII)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY-----([A-Za-z0-9+/=\s]++)-----END")
_OUR_TOKEN = re.compile(r"cops_[0-9a-f]{12}_[\w-]+", re.ASCII)  # known by its shape, since only its hash is stored
_OUR_TOKEN_HEAD = "cop"
_OUR_TOKEN_BEGUN = re.compile(r"cop(?:s(?:_[0-9a-f]{0,12}|_[0-9a-f]{12}_[\w-]*+)?)?\Z", re.ASCII)
_ESCAPE_BEGUN = re.compile(r"%(?:[0-9A-Fa-f]?|25(?:%?[0-9A-Fa-f]{0,2}){0,2})\Z")  # URL-encoded once or twice
_WORD_START = re.compile(r"(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4})")
_WORD_END = re.compile(r"(?![A-Za-z0-9])")
_SCHEME = re.compile(r"(?:Bearer|Basic|Token|DPoP|ApiKey) +", re.IGNORECASE)


class Redactor:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self._secrets = secrets
        self._each: dict[str, Redactor] | None = None  # one for each secret, made when the first has leaked
        self._by_head: dict[str, set[str]] = {}
        self._by_block: dict[str, set[str]] = {}
        self._by_field: set[str] = set()
        self._words: set[str] = set()
        self._frames: set[str] = set()
        self._learnt: set[str] = set()
        self._originals: dict[str, list[str]] = {}
        for name, value in secrets.items():
            if _IDENTIFIER_NAME.search(name) or is_ordinary(name, value):
                self._by_field |= {value} - {""}
            elif len(value.strip()) < SHORTEST:
                self._by_field.add(value)
                self._words.update(encodings.forms(value.strip()))
            else:
                self.learn(value)
        self._starts = {head[:size] for head in (*self._by_head, _OUR_TOKEN_HEAD) for size in (1, 2)}
        self._field_forms = [
            form
            for value in self._by_field
            for form in (json.dumps(value), repr(value), f">{value}<", f"={quote_plus(value, errors='replace')}&")
        ]

    def copy(self) -> "Redactor":
        """It knows the same, and learns on its own from here. This is far quicker than teaching another."""
        other = copy.copy(self)
        other._by_head = {head: set(forms) for head, forms in self._by_head.items()}
        other._by_block = {block: set(secrets) for block, secrets in self._by_block.items()}
        other._frames, other._learnt, other._originals = set(self._frames), set(self._learnt), {}
        return other

    @property
    def context(self) -> int:
        """How many characters before a text it takes to tell whether a short secret there is a whole word."""
        return 2 * SHORTEST if self._words else 0

    def learn(self, value: str) -> None:
        """Mask `value` from now on, in each form that it may travel in."""
        if len(value) < SHORTEST or value in self._learnt:
            return
        self._learnt.add(value)
        own = value
        if url := urls.parts(value):  # other URLs share its host, and a target can quote its key alone
            own = url["rest"]
            for key in urls.keys_in(value):
                self.learn(key)
        for _, block in _blocks(own):
            self._by_block.setdefault(block[:_BLOCK], set()).add(own)
        for form in encodings.forms(value):
            self._learn_form(form)
        self.learn(value.strip())
        for body in _PRIVATE_KEY.findall(value):  # the key is whole without the lines around it
            self.learn("".join(body.split()))
            self.learn(" ".join(body.split()))
        if scheme := _SCHEME.match(value):
            self.learn(value[scheme.end() :])
        elif _JWT.fullmatch(value):
            self.learn(value.rpartition(".")[2])

    def _learn_form(self, form: str) -> None:
        if len(form) >= SHORTEST:
            self._by_head.setdefault(form[:_HEAD], set()).add(form)

    def learn_fields(self, data: Any, *, opaque: bool = False, every_form: bool = True) -> None:
        """Learn the credentials in a JSON value; with `opaque`, also whatever looks like one.

        It is far quicker without `every_form`, and then misses their parts and their Base64.
        """
        for key, value in string_leaves(data):
            bare = value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value
            looks_opaque = opaque and len(bare) >= _PART and "://" not in bare and key != "scope"
            if " " in bare or not (looks_opaque or _CREDENTIAL_NAME.search(key)):
                continue
            if every_form:
                self.learn(value)
            else:
                self._learn_form(bare)

    def learn_headers(self, headers: Iterable[tuple[str, str]]) -> None:
        for name, value in headers:
            if name.lower().endswith("cookie"):
                for pair in value.split(";")[: 1 if name.lower() == "set-cookie" else None]:
                    self.learn_fields(pair.partition("=")[2], opaque=True)
            elif is_credential(name):
                self.learn(value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value)

    def learn_frames(self, pieces: Sequence[tuple[str, str]], *, cut: bool) -> None:
        """Given pieces of text, each with its raw frame, mask the frames that a secret is spread over."""
        text = "".join(piece for piece, _ in pieces)
        spans, unfinished = self.scan(text)
        if cut and len(text) - unfinished >= SHORTEST:  # it ended inside a secret
            spans.append((unfinished, len(text) + 1))
        spans, start = sorted(spans), 0
        for piece, frame in pieces:
            end = start + len(piece)
            while spans and spans[0][1] <= start:
                spans.pop(0)
            if any(left < end and (left < start or right > end) for left, right in spans[:8]):
                self._frames.update(line for line in frame.split("\n") if line.strip())
            start = end

    def reply(self, text: str, *, cut: bool = False) -> str:
        masked = _masked(text, self.find(text, cut=cut))
        if MASK in masked:
            self._originals.setdefault(masked, []).append(text)
        return masked

    def originals(self, masked: str) -> list[str]:
        """Return the texts that `reply` turned into `masked`, oldest first. They are for the target's eyes only."""
        if masked in self._originals or MASK not in masked:
            return self._originals.get(masked, [masked])
        # A script's output can be the reply, and then lines of its own.
        return [
            text.rsplit("\n", longer[len(masked) :].count("\n"))[0]
            for longer, texts in self._originals.items()
            if longer.startswith(masked + "\n")
            for text in texts
        ] or [masked]

    def named(self, text: str, *, cut: bool = False, fields: bool = False) -> tuple[str, list[str]]:
        """Return `text` with each secret's name in its place, and those names.

        It masks what `reply` does or, with `fields`, what `response` does.
        """
        names: list[str] = []

        def mark(part: str) -> str:
            names.append(self._name_of(part))
            return leak_mark(names[-1])

        return _masked(text, self._spans(text) if fields else self.find(text, cut=cut), mark=mark), names

    def _name_of(self, part: str) -> str:
        """Secrets can begin alike, so a whole one is looked for first."""
        if self._each is None:
            self._each = {name: Redactor({name: value}) for name, value in self._secrets.items()}
        whole = (name for name, one in self._each.items() if part == self._secrets[name] or one.find(part))
        begun = (name for name, one in self._each.items() if one.find(part, cut=True) or one._long_parts(part))
        return next(whole, None) or next(begun, _ISSUED)

    def response(self, text: str, limit: int | None = None) -> str:
        """Like `scrub`, but by value alone, for a body in which a password or a JWT may be the model's own words."""
        return self._redacted(text, limit, ())

    def scrub(self, text: str, limit: int | None = None, *, also: Sequence[re.Pattern[str]] = ()) -> str:
        """Return the first `limit` characters of `text`, redacted before they are cut."""
        return self._redacted(text, limit, (_JSON_FIELD, _JWT, *also))

    def _redacted(self, text: str, limit: int | None, patterns: Sequence[re.Pattern[str]]) -> str:
        if not text:
            return ""
        text = text if limit is None else text[: limit + limits.REDACTION_MARGIN]
        spans = self._spans(text) + [match.span(1) for pattern in patterns for match in pattern.finditer(text)]
        return _masked(text[:limit], spans) if spans else text[:limit]

    def _spans(self, text: str) -> list[Span]:
        spans = [*self.find(text), *self._long_parts(text)]
        for frame in self._frames:
            spans += [(at, at + len(frame)) for at in _places(text, frame)]
        ended = text + "&"
        for form in self._field_forms:
            if form in ended:
                spans += [(at + 1, at + len(form) - 1) for at in _places(ended, form)]
        return spans

    def form(self, text: str, limit: int) -> str:
        """Like `scrub`, for a URL or a body that may be form-encoded."""
        return self.scrub(text, limit, also=(_FORM_FIELD,))

    def header(self, name: str, value: str) -> str:
        scheme = match[0] if (match := _SCHEME.match(value)) else ""
        if is_credential(name) or value in self._by_field:
            return scheme + MASK if value.removeprefix(scheme).strip() not in ("", "None") else value
        return self.form(value, 2048) if name.lower() == "location" else self.scrub(value, 2048)

    def headers(self, headers: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(self.scrub(name, 200), self.header(name, value)) for name, value in headers[:100]]

    def value(self, value: Any, *, ids: bool = True, depth: int = 8) -> Any:
        """Redact a JSON value. With `ids`, a string that is or ends in the client's id goes too."""
        if isinstance(value, dict) and depth:
            return {self.scrub(key): self.value(item, ids=ids, depth=depth - 1) for key, item in value.items()}
        if isinstance(value, list) and depth:
            return [self.value(item, ids=ids, depth=depth - 1) for item in value]
        if not isinstance(value, str):
            return value if isinstance(value, int) or value is None or _is_finite(value) else "…"
        if ids and any(value in (name, f"service-account-{name}", f"{name}@clients") for name in self._by_field):
            return MASK
        return self.scrub(value, 2048)

    def find(self, text: str, *, cut: bool = False) -> list[Span]:
        """Return where whole secrets are; with `cut`, also the start of one that ends the text."""
        spans, unfinished = self.scan(text)
        return [*spans, (unfinished, len(text))] if cut and len(text) - unfinished >= SHORTEST else spans

    def scan(self, text: str, decoded: Sequence[Decoded] | None = None) -> tuple[list[Span], int]:
        """Return where whole secrets are, and from where on the text could still become one."""
        spans, unfinished = self._scan_as_written(text)
        for view in encodings.decode(text) if decoded is None else decoded:
            found, rest = self._scan_as_written(view.text)
            spans += [view.span(*span) for span in found]
            if rest < len(view.text):
                unfinished = min(unfinished, view.origin(rest))
        return spans, unfinished

    def head_begun(self, text: str) -> int:
        """Return where the text ends in a start of a stored secret that is too short for `scan` to see."""
        return len(text) - next((size for size in (2, 1) if len(text) >= size and text[-size:] in self._starts), 0)

    def _scan_as_written(self, text: str) -> tuple[list[Span], int]:
        spans, unfinished = [], len(text)
        if _OUR_TOKEN_HEAD in text:
            spans += [token.span() for token in _OUR_TOKEN.finditer(text)]
            unfinished = begun.start() if (begun := _OUR_TOKEN_BEGUN.search(text)) else unfinished
        for word in self._words:
            whole = (at for at in _places(text, word) if _WORD_END.match(text, at + len(word)))
            spans += [(at, at + len(word)) for at in whole if _WORD_START.match(text, at)]
            last = (at for at in _places(text, word[0], max(0, len(text) - len(word))) if word.startswith(text[at:]))
            unfinished = min([unfinished, *(at for at in last if _WORD_START.match(text, at))])
        for head in _keys_in(self._by_head, _HEAD, text):
            for form in self._by_head[head]:
                spans += [(at, at + len(form)) for at in _places(text, form)]
                starts = _places(text, head, max(0, len(text) - len(form) + 1))
                unfinished = min(unfinished, next((at for at in starts if form.startswith(text[at:])), unfinished))
        return spans, unfinished

    def _long_parts(self, text: str) -> list[Span]:
        blocks = _keys_in(self._by_block, _BLOCK, text) if len(text) >= _PART else ()
        secrets = {secret for block in blocks for secret in self._by_block[block]}
        return [span for secret in secrets for span in _parts(secret, text)]


class LiveRedactor:
    """Redacts text that arrives in pieces, holding back whatever could be the start of a secret.

    Only the first two characters of an issued token are let through. Among many tokens one begins with each letter,
    so every piece would lose its last letter until the next came.
    """

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._pending = ""
        self._shown = 0

    def feed(self, piece: str) -> str:
        text, shown = self._pending + piece, self._shown
        decoded = encodings.decode(text)
        spans, hold = self._redactor.scan(text, decoded)
        hold, tail = min(hold, self._redactor.head_begun(text)), len(text) - _HEAD + 1  # a token may begin there
        for view in decoded:
            tail = min(tail, view.origin(start) if (start := len(view.text) - _HEAD + 1) > 0 else 0)
            if (begun := self._redactor.head_begun(view.text)) < len(view.text):
                hold = min(hold, view.origin(begun))
        if decoded and (escape := _ESCAPE_BEGUN.search(text)):
            hold = min(hold, escape.start())
        for start, end in sorted(spans, reverse=True):
            if start < hold < end:
                hold = start
        ends = [end for _, end in spans if end <= hold]
        keep, upto = max([0, min(hold, tail) - self._redactor.context, *ends]), max(hold, shown)
        self._pending, self._shown = text[keep:], upto - keep
        return _masked(text[:upto], [span for span in spans if span[1] <= hold], shown)

    def finish(self, *, cut: bool) -> str:
        text, shown = self._pending, self._shown
        self._pending, self._shown = "", 0
        return _masked(text, self._redactor.find(text, cut=cut), shown)


def leak_mark(name: str) -> str:
    return f"[leaked secret: {name}]"


def is_ordinary(name: str, value: str) -> bool:
    """Whether a secret is spelt like a short word or number, which any reply may hold. It is masked by field alone."""
    return not _IDENTIFIER_NAME.search(name) and is_like_a_word(value.strip(), is_credential(name))


def is_credential(name: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name)) and not name.lower().endswith("idempotency-key")


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and abs(value) < float("inf")


def _keys_in(index: Mapping[str, object], length: int, text: str) -> Iterable[str]:
    """Return the keys, all `length` long, that are in `text`, at a cost that stops growing with their number."""
    # Measured: looking one position up costs as much as searching a hundred characters for one key.
    if len(index) > min(100, 3 * len(text)):
        return {key for at in range(len(text) - length + 1) if (key := text[at : at + length]) in index}
    return [key for key in index if key in text]


def _parts(secret: str, text: str) -> Iterator[Span]:
    """Any long part of a secret holds one of its aligned blocks; each block found is grown."""
    covered: set[int] = set()
    for offset, block in _blocks(secret):
        at = text.find(block)
        while at >= 0:
            left, right = 0, len(block)
            if at not in covered:
                while left < min(at, offset) and text[at - left - 1] == secret[offset - left - 1]:
                    left += 1
                most = min(len(text) - at, len(secret) - offset)
                while right < most and text[at + right] == secret[offset + right]:
                    right += 1
                if left + right >= _PART:
                    covered.update(range(at - left, at + right - len(block) + 1))
                    yield at - left, at + right
            at = text.find(block, at + right)


def _blocks(secret: str) -> list[tuple[int, str]]:
    size = max(_BLOCK, len(secret) // 128)
    return [(offset, secret[offset : offset + size]) for offset in range(0, len(secret) - size + 1, size)]


def _places(text: str, part: str, start: int = 0) -> Iterator[int]:
    at = text.find(part, start)
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _masked(text: str, spans: Iterable[Span], start: int = 0, mark: Callable[[str], str] = lambda _: MASK) -> str:
    pieces: list[str] = []
    for left, right in sorted(spans, key=lambda span: (span[0], -span[1])):
        if right <= start or left >= len(text):
            continue
        if left >= start or not pieces:
            pieces += [text[start:left], mark(text[left:right])]
        start = right
    return "".join(pieces) + text[start:]
