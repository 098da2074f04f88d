"""Reviewing a page in light and dark, wide and narrow, with axe-core and the Tab key.

SCREENSHOTS names a folder to save them in, and has axe look at all four instead of two.
"""

import itertools
import os
import re

from tests.support.browser import NODE
from tests.support.site import need

# Only serious and critical violations count, so axe need not run lesser rules, or describe what passed.
AXE = """async () => {
  const lesser = axe._audit.rules.filter(({ impact }) => ["minor", "moderate"].includes(impact));
  const rules = Object.fromEntries(lesser.map(({ id }) => [id, { enabled: false }]));
  const { violations } = await axe.run({ rules, resultTypes: ["violations"], selectors: false });
  return violations.map(({ impact, id, nodes }) => [impact, id, nodes[0].html.slice(0, 120)]);
}"""
# Tabs and radio buttons that are not selected are reached with the arrow keys.
# A live page replaces its controls when it refreshes, so each is known by its place among them.
WATCH_FOCUS = """() => {
  const byArrows = "[role=tab][aria-selected=false], [type=radio]:not(:checked)";
  const usable = (it) => it.checkVisibility() && !it.matches(`:disabled, ${byArrows}`);
  const controls = () => [...document.querySelectorAll("a[href], button, input, select, textarea, summary")];
  document.activeElement.blur();
  window.unreached = new Map([...controls().entries()].filter(([, control]) => usable(control)));
  addEventListener("focusin", ({ target }) => unreached.delete(controls().indexOf(target)));
  return unreached.size;
}"""


def unreached_by_tab(page):
    unreached = page.evaluate(WATCH_FOCUS)
    presses_left = 2 * unreached + 10
    while unreached and presses_left > 0:
        for _ in range(unreached):
            page.keyboard.down("Tab")  # held down, it repeats, at half the cost of a press
        page.keyboard.up("Tab")
        presses_left -= unreached
        unreached = page.evaluate("unreached.size")
    return page.evaluate("[...unreached.values()].map((it) => it.outerHTML.slice(0, 120))")


def load_axe(page):
    """For the pages that are opened from here on. It is compiled once this way."""
    need((NODE / "node_modules").exists(), "`npm install` in tests/node")
    if not page.evaluate("'axe' in window"):
        page.add_init_script(path=NODE / "node_modules/axe-core/axe.min.js")


def review(page, site, paths, label):
    load_axe(page)
    found = []
    for path in paths:
        page.goto(site.url + path)
        found += review_open_page(page, label + path)
    return found


def review_open_page(page, name):
    found = []
    for width, scheme in itertools.product((1280, 375), ("light", "dark")):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        if os.environ.get("SCREENSHOTS") or (scheme, width) in (("light", 1280), ("dark", 375)):
            violations = page.evaluate(AXE)
            found += [(name, scheme, *violation) for violation in violations if violation[0] in ("serious", "critical")]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append((name, width, "scrolls sideways"))
        if folder := os.environ.get("SCREENSHOTS"):
            file = re.sub(r"\W+", "-", f"{name}-{scheme}-{width}")
            page.screenshot(path=f"{folder}/{file}.png", full_page=True)
    return found + [(name, "Tab never reaches", control) for control in unreached_by_tab(page)]
