"""One module for each part of the product.

Each of its `ROWS` holds the fields of a `Row`. A `{name}` in them is an id that the module's `prepare(world)` returns.
`world` has `admin`, `people`, `role`, `tokens`, `dev`, `prod` and `as_role`.
"""

from typing import NamedTuple


class Refusal(NamedTuple):
    status: int
    words: str


class Row(NamedTuple):
    least_role: str
    request: str
    data: dict = {}
    refusal: Refusal | None = None  # what those who get through are told, if it is not a success


NO_PLATFORM = Refusal(409, "There are no platform credentials yet.")
DEV, PROD, API = "/environments/dev", "/environments/prod", "/api/v1"
CHAT = {"messages": [{"role": "user", "content": "hi"}]}
