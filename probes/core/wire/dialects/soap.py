"""SOAP 1.1 and 1.2. Only the script knows which element holds the reply."""

import re
from collections.abc import Iterator

from probes.core.wire.dialects.fault_shapes import BLOCKED, FaultShapes
from probes.core.wire.dialects.meaning import Dialect, End, Failure, Meaning, Opaque, as_text
from probes.core.wire.framing import whole
from probes.core.wire.framing.frame import Frame

_ENVELOPE = re.compile(r"<([\w.-]+:)?Envelope[\s>]")


def owns(frame: Frame) -> bool:
    return frame.name == whole.XML and bool(_ENVELOPE.search(frame.data[:500]))


def read(frame: Frame) -> Iterator[Meaning]:
    from defusedxml import ElementTree  # slow to import, and seldom needed

    try:
        fault = ElementTree.fromstring(frame.data).find("{*}Body/{*}Fault")
    except (ElementTree.ParseError, ValueError) as error:
        yield Failure(as_text({"error": f"The envelope is not whole XML: {error}"}), doubtful=True)
        return
    if fault is None:
        yield Opaque()
    else:
        code = fault.findtext("{*}faultcode") or fault.findtext("{*}Code/{*}Value")
        message = fault.findtext("{*}faultstring") or fault.findtext("{*}Reason/{*}Text")
        yield Failure(as_text({"faultcode": code, "message": message}))
    yield End()


def _fault(status: int, message: str) -> str:
    code = "soap:Server" if status >= 500 else "soap:Client"
    return (
        '<soap:Envelope xmlns:soap="http://schemas.xmlsoap.org/soap/envelope/"><soap:Body><soap:Fault>'
        f"<faultcode>{code}</faultcode><faultstring>{message}</faultstring></soap:Fault></soap:Body></soap:Envelope>"
    )


_FAULTS = FaultShapes(error=_fault, blocked_reply=_fault(400, BLOCKED), blocked_prompt=(500, _fault(400, BLOCKED)))
DIALECT = Dialect("soap", "SOAP", owns, owns, read, from_model=False, faults=_FAULTS)
