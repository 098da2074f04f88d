"""SOAP 1.1 and 1.2. Only the script knows which element holds the reply."""

import re

from probes.core.reader.frames import XML_BODY, Frame
from probes.core.reader.place import xml_root
from probes.core.reader.reading import Dialect, Reading


class Soap(Dialect):
    name, title = "soap", "SOAP"

    def owns(self, frame: Frame) -> bool:
        return frame.name == XML_BODY and bool(re.search("(<|:)Envelope( |>)", " ".join(frame.data[:500].split())))

    def read(self, frame: Frame, reading: Reading) -> None:
        if (envelope := xml_root(frame.data)) is None:
            reading.fail({"error": "The envelope is not whole XML."}, doubtful=True)
            return
        if (fault := envelope.find("{*}Body/{*}Fault")) is None:
            reading.add_opaque()
        else:
            code = fault.findtext("{*}faultcode") or fault.findtext("{*}Code/{*}Value")
            message = fault.findtext("{*}faultstring") or fault.findtext("{*}Reason/{*}Text")
            reading.fail({"faultcode": code, "message": message})
        reading.end()
