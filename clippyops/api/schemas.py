"""What the schemas of several operations share. Each one's own are beside it."""

from typing import Literal

from ninja import Field, Schema
from pydantic import ConfigDict

TierName = Literal["dev", "staging", "prod"]


class Request(Schema):
    """A mistyped field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Problem(Schema):
    code: str = Field(description="A stable name; at the scanner endpoint, the cause code of a fault.")
    message: str
    fields: dict[str, str] = Field(description="The problem with each field, where there is one.")


class Error(Schema):
    error: Problem
