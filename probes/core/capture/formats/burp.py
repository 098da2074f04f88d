"""The XML that Burp's "Save items" writes: requests and their responses, as they went over the wire."""

import base64
import re
from xml.etree import ElementTree

from probes.core.capture.formats import captured, raw_http
from probes.core.capture.formats.captured import Capture, Request, Response
from probes.core.errors import Invalid

START = re.compile(r"<items\s++(?:exportTime|burpVersion)\s*+=")
_MOST_ITEMS = 20_000
_MOST_TAGS = 50 * _MOST_ITEMS


def read(text: str) -> Capture:
    items = _root(text).findall("item")
    requests = []
    for item in items:
        try:
            requests.append(_request(item))
        except Invalid:
            continue
    if not requests:
        raise Invalid("Burp's file holds no request that can be read. Select the chat's requests, then Save items.")
    unreadable = len(items) - len(requests)
    notes = (f"Items that could not be read were left out: {unreadable:,}.",) if unreadable else ()
    return Capture("Burp file", tuple(requests), notes)


def _root(text: str) -> ElementTree.Element:
    """What stands before the root is left out, so no entity can be declared."""
    at = captured.start_of(START, text) or 0
    if text.count("<item>") > _MOST_ITEMS or text.count("<") > _MOST_TAGS:
        raise Invalid("Burp's file holds too much. Save only the requests of one chat.")
    try:
        return ElementTree.fromstring(text[at:])
    except ElementTree.ParseError as error:
        line = text.count("\n", 0, at) + error.position[0]
        raise Invalid(
            f"Burp's XML breaks on line {line}. Upload the whole file, saved with Base64-encoding ticked."
        ) from None


def _request(item: ElementTree.Element) -> Request:
    line, headers, body = raw_http.message(_message(item.find("request")))
    return captured.request(line["method"] or "", item.findtext("url", ""), headers, body, _response(item))


def _response(item: ElementTree.Element) -> Response | None:
    """A response that is missing, packed or binary costs nothing but the reply's sample."""
    try:
        line, headers, body = raw_http.message(_message(item.find("response")))
    except Invalid:
        return None
    return captured.response(int(line["status"]), headers, body) if line["status"] else None


def _message(element: ElementTree.Element | None) -> str:
    if element is None or not element.text:
        return ""
    if element.get("base64") != "true":
        return element.text
    try:
        return base64.b64decode(element.text).decode()
    except ValueError:
        raise Invalid("The message is not UTF-8 text.") from None
