"""Keeping the requests that scanners send while storage is away, when not even their tokens can be checked."""

from contextlib import suppress
from datetime import datetime
from functools import partial

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin

from clippyops.accounts import tokens
from clippyops.api import chat_format
from probes.core.errors import Refused
from probes.core.reader.values import json_object
from probes.scans import backlog, ledger
from probes.scans.endpoint import relay
from probes.scans.models import Message

_LONGEST_NAME = 200  # more than any token, or any environment with a scan's name


class GapMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> None:
        backlog.catch_up()

    def process_exception(self, request: HttpRequest, error: Exception) -> None:
        is_gap = isinstance(error, backlog.AWAY) and not isinstance(error, ledger.RecordedOutage)
        if is_gap and request.path.endswith("/chat/completions"):
            with suppress(ValueError, Refused, RequestDataTooBig):  # it would have been refused anyway
                _keep(request)


def _keep(request: HttpRequest) -> None:
    body = chat_format.ChatRequest(**json_object(request.body.decode()))
    messages = chat_format.messages_of(body)
    token = request.headers.get("Authorization", "").partition(" ")[2][:_LONGEST_NAME]
    kept = messages if backlog.has_room_for(len(request.body)) else []
    backlog.add(partial(_record, token, body.model[:_LONGEST_NAME], kept, timezone.now()))


def _record(token: str, model: str, messages: list[Message], at: datetime) -> None:
    if actor := tokens.actor_for(token):
        environment, name = relay.named_by(actor, model)
        ledger.note_unsent(relay.admit(actor, environment, name, at), messages, backlog.CAUSE, at)
