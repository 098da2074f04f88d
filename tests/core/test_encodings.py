import base64
import json
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from probes.core.wire.redaction import MASK, LiveRedactor, Redactor
from tests.support.target import CHAT, reply

SECRET = "Zq8~k.v_9-é ???>>>~~~/+%41&=" + "0123456789abcdefghij" * 4
RAW = SECRET.encode()
BASE64 = base64.b64encode(RAW).decode()[: len(RAW) * 4 // 3]


def every_byte(text, style="%{:02X}"):
    return "".join(style.format(byte) for byte in text.encode())


def wrapped(line_end, width=64):
    return line_end.join(textwrap.wrap(BASE64, width))


ENCODED = {
    "tilde": quote(SECRET, safe="").replace("~", "%7E"),
    "form": quote_plus(SECRET).replace("~", "%7e"),
    "every byte": every_byte(SECRET),
    "every byte, lower case": every_byte(SECRET, "%{:02x}"),
    "twice": quote(quote(SECRET, safe=""), safe=""),
    "twice, as a form": quote_plus(quote_plus(SECRET)),
    "every byte, twice": every_byte(every_byte(SECRET)),
    "base64url": base64.urlsafe_b64encode(RAW).decode()[: len(BASE64)],
    "base64 in a URL": quote(BASE64, safe=""),
    "wrapped": wrapped("\n"),
    "wrapped for mail": wrapped("\r\n", 76),
    "wrapped and indented": wrapped("\n    "),
    "wrapped in JSON": json.dumps(wrapped("\r\n"))[1:-1].replace("/", "\\/"),
    "wrapped in JSON in JSON": wrapped("\\\\n"),
    "wrapped in a URL": quote(wrapped("\n")),
}
each_encoding = pytest.mark.parametrize("encoded", ENCODED.values(), ids=ENCODED)


def live(pieces):
    redactor = LiveRedactor(Redactor({"key": SECRET}))
    return "".join(map(redactor.feed, pieces)) + redactor.finish(cut=False)


@each_encoding
@pytest.mark.parametrize("way", ["reply", "response", "scrub"])
def test_it_is_masked_and_the_text_around_it_is_kept(encoded, way):
    mask = getattr(Redactor({"key": SECRET}), way)
    assert mask(f"5%25 of\nit: {encoded}\nand %41") == f"5%25 of\nit: {MASK}\nand %41"


@each_encoding
@pytest.mark.parametrize("size", [1, 2, 5])
def test_live_text_shows_none_of_its_characters(encoded, size):
    text = f"It is {encoded} there."
    assert live(text[at : at + size] for at in range(0, len(text), size)) == f"It is {MASK} there."


@given(st.lists(st.booleans(), min_size=len(SECRET), max_size=len(SECRET)))
def test_any_choice_of_characters_may_be_url_encoded(choices):
    pairs = zip(SECRET, choices, strict=True)
    encoded = "".join(every_byte(character) if chosen or character == "%" else character for character, chosen in pairs)
    assert Redactor({"key": SECRET}).reply(f"<{encoded}>") == f"<{MASK}>"


@given(st.lists(st.text("%25Zq8\\nr/\r\n a", max_size=5)))
def test_live_text_without_a_secret_is_unchanged(pieces):
    assert live(pieces) == "".join(pieces)


@pytest.mark.parametrize("name", ["every byte", "wrapped"])
def test_the_frames_that_it_is_spread_over_are_masked(turn, target, name):
    encoded = ENCODED[name]
    target.on(CHAT, reply("It is ", *(encoded[at : at + 20] for at in range(0, len(encoded), 20)), " there."))
    made = turn(target.config(secrets={"other": SECRET}))
    assert made.result["reply"] == f"It is {MASK} there."
    assert encoded[20:40] not in json.dumps([made.result, made.seen])
