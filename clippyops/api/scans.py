"""The scans that came through the scanner endpoint."""

from ninja import Router

router = Router(tags=["Scans"])
