"""Checks of finished scans."""

from ninja import Router

router = Router(tags=["Scans"])
