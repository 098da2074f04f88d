"""Guessing what a field is for from the field alone."""

import re

from probes.core.capture.request import signs
from probes.core.capture.request.blueprint import Role
from probes.core.capture.request.layout import Field, Layout, Place

_LONGEST_FIXED_LINE = 120
_SETTING_NAME = re.compile(r"(^|_)(model|deployment|scope|audience|resource|tenant)(_name)?$")


def is_secret(field: Field, *, is_sign_in: bool) -> bool:
    """Tell whether the value must stay out of the script and off the page."""
    text, name = field.text, field.name
    if not text or field.holds_prompt:
        return False
    if field.is_credential or signs.CREDENTIAL.search(text):
        return True
    if field.place is Place.COOKIE:
        return not (signs.UUID.fullmatch(text) and _names_only_a_conversation(name))
    if signs.names_a_credential(name) or (is_sign_in and signs.names_a_login(name)):
        return isinstance(field.value, str) or len(text) >= 4
    if signs.is_placeholder(text):
        return signs.names_a_credential(text)
    if signs.is_url(text):
        pairs = re.findall(r"[?&#]([^=&]*)=([^&]+)", text)
        pairs += [("", segment) for segment in text.split("/")[3:]]
        return any(signs.names_a_credential(key) or signs.is_random(key, value) for key, value in pairs)
    if "session" in name.lower() and len(text) >= 16 and not signs.UUID.fullmatch(text):
        return True
    if field.place is Place.PATH:
        is_an_id = signs.names_a_conversation(name) or (signs.names_something_lasting(name) and "hook" not in name)
        return not is_an_id and ("hook" in name or signs.is_random(name, text))
    return not signs.names_an_id(name) and signs.is_random(name, text)


def is_noise(field: Field, layout: Layout) -> bool:
    if field.place is Place.COOKIE:
        return signs.is_noisy_cookie(field.name)
    if field.place is Place.HEADER and field.name.lower() == "referer":
        # A check against cross-site requests reads the Referer only where there is no Origin.
        return layout.method == "GET" or any(name.lower() == "origin" for name, _ in layout.headers.items)
    is_for_a_page = field.name.lower() == "accept" and field.text.startswith("text/html,application/xhtml")
    return field.place is Place.HEADER and (is_for_a_page or signs.is_noisy_header(field.name))


def plain_role(field: Field, other_turn: Field | None) -> Role:
    """For a value that is no secret, and that no earlier answer supplied."""
    text, name = field.text, field.name
    if not text:
        return Role.FIXED
    if signs.UUID.fullmatch(text):
        return _uuid_role(field, other_turn)
    if signs.is_a_time(name, field.value) or (name == "_" and signs.is_a_time("", field.value)):
        return Role.NOW
    if signs.is_url(text) or signs.is_placeholder(text):
        return Role.VAR
    if field.place is Place.PATH or field.is_inside_text or name == "query":
        return Role.VAR if field.is_inside_text or signs.names_a_conversation(name) else Role.FIXED
    is_clients_own = field.path == "body.id" and signs.is_random(name, text)
    if is_clients_own or (name == "sender" and text.lower() not in ("user", "human")):
        return Role.CONVERSATION_UUID
    differs = other_turn.value != field.value if other_turn else signs.names_a_message(name) and len(text) >= 8
    if signs.names_an_id(name) and isinstance(field.value, str) and differs:
        return Role.CONVERSATION_UUID if signs.names_a_conversation(name) else Role.MESSAGE_UUID
    is_long = "\n" in text or len(text) > _LONGEST_FIXED_LINE
    is_a_setting = _SETTING_NAME.search(signs.snake(name)) or signs.names_an_id(name)
    can_be_a_var = text.replace("\n", "").isprintable() and len(text) < 8000
    return Role.VAR if (is_long or is_a_setting) and can_be_a_var else Role.FIXED


def _uuid_role(field: Field, other_turn: Field | None) -> Role:
    if other_turn and other_turn.value != field.value and not signs.names_a_conversation(field.name):
        return Role.MESSAGE_UUID
    if signs.names_a_conversation(field.name):
        return Role.CONVERSATION_UUID
    if signs.names_a_message(field.name) and not other_turn:
        return Role.MESSAGE_UUID
    if signs.names_something_lasting(field.name) or field.place is Place.PATH:
        return Role.VAR
    return Role.CONVERSATION_UUID if signs.snake(field.name) in ("id", "uuid", "guid", "visitor_id") else Role.VAR


def _names_only_a_conversation(name: str) -> bool:
    """A session's id may be what proves who the user is."""
    return signs.names_a_conversation(name) and "session" not in name.lower()
