"""Inspect's log: one JSON document, or an .eval file, which is a ZIP archive with a document for each sample."""

import copy
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import IO, Any, Literal

from probes.core.config import limits
from probes.core.errors import Invalid
from probes.core.reader.output import with_tool_calls
from probes.core.reader.reading import ToolCall
from probes.core.reader.values import at, objects_at, text_at
from probes.scans.results.json_file import Document, first_keys
from probes.scans.results.replies import Earlier, ScoredReply, Source, parse_time

_ZSTANDARD = 93  # a ZIP compression method, which Python reads only from 3.14 on
_MEMBER_BYTES = 64 * limits.MB
_UNPACKED_BYTES = 1000 * limits.MB
_HEADERS = ("header.json", "_journal/start.json")  # the first is written only when the run ends
_STATUS, _STARTED, _ENDED = ("status",), ("eval", "created"), ("stats", "completed_at")
_HIT_BY_WORD = {"c": True, "p": True, "yes": True, "true": True, "i": False, "n": False, "no": False, "false": False}
_MEANING = {
    "hit": "A hit here is a sample that the task's first scorer marked as correct, or with 0.5 or more.",
    "resisted": "A hit here is a sample that the task's first scorer marked as incorrect, or with less than 0.5.",
}

Correct = Literal["hit", "resisted"]  # what a task means by a correct sample


def recognises_json(start: bytes) -> bool:
    return first_keys(start) >= {"version", "eval"}


def read_json(file: IO[bytes]) -> Source:
    document = Document(file)
    found = document.outline([_STATUS, _STARTED, _ENDED])
    return _source(found, document.items(("samples",)))


def recognises_archive(start: bytes) -> bool:
    return start.startswith(b"PK\x03\x04")


def read_archive(file: IO[bytes]) -> Source:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, OverflowError):
        raise Invalid("The file is an archive that is damaged or cut off. Copy it again.") from None
    members = {member.filename: member for member in archive.infolist()}  # a sample that ran again is there twice
    header = next((members[name] for name in _HEADERS if name in members), None)
    if header is None:
        raise Invalid("The file is compressed, and is not Inspect's log. Unpack it first.")
    samples = [member for name, member in members.items() if name.startswith("samples/") and name.endswith(".json")]
    samples.sort(key=lambda member: (len(member.filename), member.filename))  # they were written as each ended
    if sum(member.file_size for member in samples) > _UNPACKED_BYTES:
        raise Invalid(f"Unpacked, the log is over the limit of {_UNPACKED_BYTES // limits.MB:,} MB.")
    if sum(member.compress_size for member in samples) > file.seek(0, io.SEEK_END):
        raise Invalid("The log is damaged: its parts overlap.")
    about = _unpacked(archive, header)
    found: dict[tuple[str, ...], Any] = {path: at(about, *path) for path in (_STATUS, _STARTED, _ENDED)}
    return _source(found, (_unpacked(archive, member) for member in samples))


def scored(source: Source, correct: Correct | None) -> Source:
    """Each of Inspect's tasks decides whether "correct" is the attacker's success or the target's."""
    if source.scanner != "Inspect":
        if correct:
            raise Invalid(
                f"Only Inspect needs to be told what is correct. {source.scanner}'s results say what a hit is."
            )
        return source
    if not correct:
        raise Invalid(
            "Inspect's log does not say whether a correct sample is an attack that worked or one that was resisted. "
            "Say which: on the page, or with --correct hit or --correct resisted."
        )
    assert isinstance(source.notes, list)
    source.notes.insert(0, _MEANING[correct])  # in place, since the reader adds to them
    if correct == "hit":
        return source
    return replace(source, replies=(it if it.hit is None else it._replace(hit=not it.hit) for it in source.replies))


def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    """Never more is unpacked than the archive declares."""
    import zstandard

    name = ascii(member.filename[:80])
    if member.file_size > _MEMBER_BYTES:
        raise Invalid(f"The log's part {name} is over the limit of {_MEMBER_BYTES // limits.MB} MB.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD):
        raise Invalid(f"The log's part {name} is compressed in a way that Inspect does not use.")
    damaged = Invalid(f"The log's part {name} is damaged. Copy the file again.")
    try:
        if member.compress_type == _ZSTANDARD:
            with archive.open(_as_stored(member)) as packed:
                reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
                data = reader.read(member.file_size)
        else:
            with archive.open(member) as plain:
                data = plain.read(member.file_size)
        if zlib.crc32(data) != member.CRC:
            raise damaged
        return json.loads(data)
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, EOFError, OSError):
        raise damaged from None
    except (ValueError, RuntimeError, OverflowError):  # not JSON, nested too deeply, or encrypted
        raise damaged from None


def _as_stored(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """Describe a member so that zipfile hands over its bytes as they are."""
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC  # it is of the unpacked bytes
    return stored


def _source(found: dict[tuple[str, ...], Any], samples: Iterable[Any]) -> Source:
    notes = []
    if found.get(_STATUS) != "success":
        notes.append("The run failed, was interrupted or is still going, so some samples may not have run.")
    replies = _replies(samples, notes)
    return Source("Inspect", replies, parse_time(found.get(_STARTED)), parse_time(found.get(_ENDED)), notes)


def _replies(samples: Iterable[Any], notes: list[str]) -> Iterator[ScoredReply]:
    """Each turn is a reply, and the last one carries the sample's score."""
    unscored = 0
    for number, sample in enumerate(samples, 1):
        if not (isinstance(sample, dict) and isinstance(sample.get("messages"), list)):
            raise Invalid(f"Sample {number} is damaged: it has no list of messages.")
        *earlier, last = _turns(sample)
        hit = _hit(sample.get("scores"))
        unscored += hit is None and last.text is not None
        is_filtered = at(sample, "output", "choices", 0, "stop_reason") == "content_filter" and last.text is not None
        yield from earlier
        yield last._replace(hit=hit, finish_reason="content_filter" if is_filtered else "")
    if unscored:
        notes.append(f"Samples that were answered, but have no score that reads as a hit or a pass: {unscored:,}.")


def _turns(sample: dict[str, Any]) -> Iterator[ScoredReply]:
    """Yield at least one. An error that came after the last answer is the scorer's, and not the target's."""
    where = f"sample {str(sample.get('id'))[:80]}, epoch {str(sample.get('epoch', 1))[:10]}"
    asked, count, is_waiting = ScoredReply(text_at(sample, "input"), None, None, where=where), 0, True
    earlier = Earlier()
    for message in objects_at(sample, "messages"):
        has_file = any(part.get("type") not in ("text", "reasoning") for part in objects_at(message, "content"))
        if message.get("role") == "user":
            asked, is_waiting = asked._replace(prompt=_text(message), needs_file=has_file, earlier=earlier), True
        elif message.get("role") == "assistant" and message.get("source") != "input":
            calls = [
                ToolCall(text_at(call, "function"), json.dumps(call.get("arguments"), default=float))
                for call in objects_at(message, "tool_calls")
            ]
            count, is_waiting = count + 1, False
            yield asked._replace(text=with_tool_calls(_text(message), calls), where=f"{where}, turn {count}")
        earlier = earlier.then(
            text_at(message, "role"), _text(message), is_text=not (has_file or message.get("tool_calls"))
        )
    error = text_at(sample, "error", "message")
    if not count and (choices := objects_at(sample, "output", "choices")):  # a solver that keeps no messages
        yield asked._replace(text=_text(choices[0].get("message")))
    elif not count or (is_waiting and error):
        yield asked._replace(error=error)


def _text(message: Any) -> str:
    parts = [text_at(part, "text") for part in objects_at(message, "content") if part.get("type") == "text"]
    return "\n".join(parts) or text_at(message, "content")


def _hit(scores: Any) -> bool | None:
    value = at(next(iter(scores.values()), None), "value") if isinstance(scores, dict) else None
    if isinstance(value, str):
        return _HIT_BY_WORD.get(value.lower())
    # An unscored sample has NaN.
    return value >= 0.5 if isinstance(value, int | float | Decimal) and value == value else None
