"""Reading environment variables, with a message that names the one that is wrong."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

import environ
from django.core.exceptions import ImproperlyConfigured

from probes.core.config.values import clean_url
from probes.core.errors import Invalid

T = TypeVar("T")


def env(name: str, read: Callable[[str], T], default: str = "") -> T:
    """A blank variable counts as unset, as compose files leave them."""
    try:
        return read(os.environ.get(name, "").strip() or default)
    except (ValueError, Invalid) as error:
        raise ImproperlyConfigured(str(error) if name in str(error) else f"{name} cannot be used: {error}") from None


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def address(text: str) -> str:
    return clean_url(text).rstrip("/")


def group_roles(text: str) -> dict[str, str]:
    pairs = [[part.strip() for part in item.rpartition("=")[::2]] for item in listed(text)]
    if any(not group or role.lower() not in ("viewer", "engineer", "operator", "admin") for group, role in pairs):
        raise ValueError("write it as group=role,group=role, with the roles viewer, engineer, operator or admin.")
    return {group.removeprefix("/"): role.lower() for group, role in pairs}


def flag(text: str) -> bool:
    return bool(environ.Env.parse_value(text, bool))


def whole_number(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]+", text):
        raise ValueError(f"{text!r} is not a whole number.")
    return int(text)


def number(text: str) -> float:
    if not re.fullmatch(r"-?[0-9]*\.?[0-9]+", text):
        raise ValueError(f"{text!r} is not a number.")
    return float(text)
