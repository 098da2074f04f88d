"""How long a captured token or cookie lasts."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote

from probes.core.capture.request import signs, supplies
from probes.core.capture.request.blueprint import Expiry
from probes.core.capture.request.layout import Field, Place
from probes.core.capture.request.supplies import Origin, Path, Supply
from probes.core.wire.token import decode_part

_SECONDS_NAME = re.compile(r"(expires?_in|ttl|lifetime|valid_for|max_age)(_s|_secs?|_seconds)?")
_MOMENT_NAME = re.compile(r"exp|expir(y|es|ation)(_at|_on|_time|_date)?|valid_until")
_SHORT_LIVED_NAME = re.compile(r"session|csrf|xsrf|jwt|(access|refresh|id|auth)_token|^(code|otp|sig|signature)$")


def jwt_expiry(text: str) -> datetime | None:
    token = re.search(r"(?<![\w-])(?>[\w-]*?eyJ)[\w-]++\.(eyJ[\w-]++)", unquote(text), re.ASCII)
    return _moment(decode_part(token[1]).get("exp")) if token else None


def stated_seconds(supply: Supply) -> tuple[Path, int] | None:
    """Return where the answer says how many seconds the token lasts, and what it said."""
    found = [(path, int(leaf)) for path, leaf in _beside(supply, _SECONDS_NAME) if re.fullmatch(r"\d{1,9}", str(leaf))]
    return next(iter(found), None)


def stated_end(supply: Supply) -> tuple[Path, Any] | None:
    return next(((path, leaf) for path, leaf in _beside(supply, _MOMENT_NAME) if _moment(leaf)), None)


def cookie_seconds(supply: Supply) -> int | None:
    if max_age := _attribute(supply, "max-age", r"\d{1,9}"):
        return int(max_age)
    end, sent = _http_date(_attribute(supply, "expires", "[^;]+")), _http_date(supply.answer.header("date"))
    return max(0, int((end - sent).total_seconds())) if end and sent else None


def expiry(key: str, field: Field, supply: Supply | None, *, is_from_browser: bool) -> Expiry | None:
    """Return None for a secret that shows no sign of expiring."""
    remedy = "Paste a new value then, or use a HAR that includes the sign-in, so that the script can get its own."
    if at := jwt_expiry(field.text) or (_supplied_end(supply) if supply else None):
        when = f"{at:%Y-%m-%d %H:%M} UTC"
        if at <= datetime.now(UTC):
            return Expiry(key, at, f"The secret {key} expired at {when}. {remedy.replace(' then', '')}")
        return Expiry(key, at, f"The secret {key} expires at {when}. {remedy}")
    is_browsers_token = is_from_browser and field.name.lower() == "authorization" and not field.text.startswith("sk-")
    if supply or field.place is Place.COOKIE or is_browsers_token or _SHORT_LIVED_NAME.search(signs.snake(field.name)):
        return Expiry(key, None, f"The secret {key} is likely to expire, but the capture does not say when. {remedy}")
    return None


def _moment(value: Any) -> datetime | None:
    """Read seconds or milliseconds since 1970, or an ISO time with its zone."""
    try:
        if re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", str(value)):
            return datetime.fromtimestamp(int(str(value)[:10]), UTC)
        parsed = datetime.fromisoformat(str(value))
        return parsed.astimezone(UTC) if parsed.tzinfo else None
    except (ValueError, OverflowError):
        return None


def _supplied_end(supply: Supply) -> datetime | None:
    sent = _http_date(supply.answer.header("date"))
    stated = stated_seconds(supply)
    seconds = stated[1] if stated else cookie_seconds(supply)
    if sent and sent.year < 9000 and seconds is not None:
        return sent + timedelta(seconds=seconds)
    end = stated_end(supply)
    return _moment(end[1]) if end else _http_date(_attribute(supply, "expires", "[^;]+"))


def _beside(supply: Supply, name: re.Pattern[str]) -> list[tuple[Path, Any]]:
    """Return the fields of such a name in the token's own object, then those in the objects around it."""
    if supply.origin is not Origin.JSON:
        return []
    found = [
        (path, leaf)
        for path, leaf in supplies.leaves(supply.answer)
        if path[:-1] == supply.path[: len(path) - 1] and name.fullmatch(signs.snake(str(path[-1])))
    ]
    return sorted(found, key=lambda item: -len(item[0]))


def _attribute(supply: Supply, name: str, value: str) -> str:
    line = dict(supplies.cookies(supply.answer)).get(supply.name, "") if supply.origin is Origin.COOKIE else ""
    found = re.search(rf";\s*{name}=({value})", line, re.IGNORECASE)
    return found[1] if found else ""


def _http_date(text: str) -> datetime | None:
    try:
        return parsedate_to_datetime(text).replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
