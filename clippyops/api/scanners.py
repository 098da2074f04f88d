"""The scanner endpoint, whose answers are made so that a scanner scores no fault."""

from ninja import Router

router = Router(tags=["Scanner endpoint"])
