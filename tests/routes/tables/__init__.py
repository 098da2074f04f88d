"""One module for each part of the product.

Its `ROWS` hold the least role that gets through, the request, and its data. A `{name}` in them is an id that the
module's `prepare(world)` returns. `world` has `admin`, `people`, `role`, `tokens`, `dev`, `prod` and `as_role`.
"""

DEV, PROD, API = "/environments/dev", "/environments/prod", "/api/v1"
CHAT = {"messages": [{"role": "user", "content": "hi"}]}
