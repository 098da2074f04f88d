"""Recognising a Google ADK server at an address or in a capture."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from probes.core.capture.formats.captured import Capture
from probes.core.reader.values import folded, json_object, text_at
from probes.core.targets.site import Found, Site, signed_in_as

_OWN_PATH = re.compile(r"/(run|run_sse|list-apps|docs|dev-ui)/?$")
_USER_OF_ITS_PAGE = "user"


def discover(site: Site) -> Found | None:
    base = _OWN_PATH.sub("", site.address)
    apps = site.get(f"{base}/list-apps").json
    if not (isinstance(apps, list) and apps and all(isinstance(app, str) for app in apps)):
        return None
    shown = [app for app in parse_qs(urlsplit(site.url).query).get("app", ()) if app in apps]
    return Found({"endpoint": base}, choices={"app": tuple(shown or apps)})


def from_capture(capture: Capture) -> Found | None:
    for request in reversed(capture.requests):
        body = folded(json_object(request.body))  # the server takes appName and app_name alike
        if request.url.endswith(("/run", "/run_sse")) and text_at(body, "appname") and body.get("newmessage"):
            found = {"endpoint": request.url.rpartition("/")[0], "app": body["appname"]}
            if text_at(body, "userid") not in ("", _USER_OF_ITS_PAGE):
                found["user"] = body["userid"]
            if state := body.get("statedelta"):
                found["state"] = json.dumps(state)
            return signed_in_as(request, found)
    return None
