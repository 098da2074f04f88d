"""How the product is started and reached: its settings, pages, API and command line."""

import probes  # noqa: F401  (it keeps the released names of both packages working)
