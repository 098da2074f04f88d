"""What ClippyOps says. Each claim is read from every place that makes it, and those must agree."""

import html
import re

from probes.environments import lookup
from probes.status import status


class Reader:
    """Unless it is `thorough`, it reads the pages again only when the API's answer has changed. They cost more."""

    def __init__(self, browser, api, *, thorough):
        self._browser, self._api, self._thorough = browser, api, thorough
        self._last, self.says_to_scan = None, False

    def page(self, path):
        response = self._browser.get(path)
        assert response.status_code == 200
        return response.text

    def environment(self):
        answer = self._api.get("/api/v1/environments/dev").json()
        said = answer["health"]["state"], answer["headline"], answer["next_step"], answer["platform"]
        if self._thorough or said != self._last:
            self._compare(answer)
        self._last = said
        return answer

    def _compare(self, answer):
        found = status(lookup.environment("dev"))
        held = found.platform
        assert answer["health"]["state"] == found.works.state
        assert (answer["headline"], answer["next_step"]) == (found.headline, found.next_step)
        assert answer["platform"] == {
            "adapter": held.adapter,
            "target": held.target,
            "revision": held.revision,
            "behind": held.is_behind,
            "problem": held.problem,
        }

        overview = self.page("/")
        card = text_of(_part(overview, "card-dev", "section"))
        assert found.headline in card
        assert ("It works." in card) == (found.works.state == "working")
        assert ("is broken." in overview) == found.works.broken
        assert ("changed since" in card) == held.is_behind

        export = text_of(self.page("/environments/dev/export/"))
        assert held.problem in export
        if held.adapter != "none":
            target = "no target" if held.target == "none" else f"target {held.target}"
            assert f"Adapter {held.adapter}, {target}" in card
            assert f"adapter {held.adapter}, {target}" in export
        self.says_to_scan = "Start the scan" in export

    def alerts(self):
        """Oldest first."""
        return self._api.get("/api/v1/alerts?limit=200").json()["items"][::-1]

    def deliveries(self):
        """Return the destination's badge, and the title and the result of each delivery."""
        alerts, results = self.alerts(), []
        page = self.page("/alerts/") if alerts or self._thorough else ""
        for alert in alerts:
            own = [delivery["result"] for delivery in alert["deliveries"]]
            results += [(alert["title"], result) for result in own]
            if shown := _part(page, f"alert-{alert['id']}", "article"):
                assert ("Delivered to" in shown) == ("done" in own)
                assert ("may have arrived" in shown) == ("unknown" in own)
                assert ("not sent anywhere" in shown) == (not own)
        return text_of(_part(page, r"destination-\d+", "div").partition("</h3>")[2]), results


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def _part(page, name, end):
    found = re.search(rf'id="{name}".*?</{end}>', page, re.DOTALL)
    return found[0] if found else ""
