"""The alerts and their deliveries. Destinations are managed by admins, and no token is one."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema

from clippyops.api import schemas
from probes.watch.alerts import destinations, models

router = Router(tags=["Alerts"])


class AlertQuery(schemas.Request):
    before: int | None = Field(None, ge=1, le=2**62)
    limit: int = Field(20, ge=1, le=200)


class AlertDelivery(Schema):
    destination: str
    state: models.State
    result: models.DeliveryResult = Field(description="`unknown` if a try got no answer, so that it may have arrived.")
    tries: int
    tried_at: datetime | None
    failure: str = Field(description="Why the last try failed; empty if it did not.")
    next_try_at: datetime | None = Field(
        description="The earliest time of the next try. Earlier alerts are sent first."
    )


class Alert(Schema):
    id: int
    kind: models.Kind
    environment: str | None = Field(description="Null for a test.")
    title: str
    lines: list[str]
    path: str = Field(description="The dashboard page that it links to.")
    at: datetime
    open: bool = Field(description="Whether it says `broken` or `not_checked`, and no alert has told of the end.")
    deliveries: list[AlertDelivery]


class AlertPage(Schema):
    items: list[Alert]
    next_before: int | None = Field(description="Pass it as `before` for the next page; null on the last.")


@router.get("/alerts", response=AlertPage)
def list_alerts(request: HttpRequest, query: Query[AlertQuery]) -> AlertPage:
    """The alerts, newest first."""
    found, before = destinations.page(query.before, query.limit)
    return AlertPage(items=[_alert(alert) for alert in found], next_before=before)


def _alert(alert: models.Alert) -> Alert:
    return Alert(
        id=alert.pk,
        kind=models.Kind(alert.kind),
        environment=alert.environment.slug if alert.environment else None,
        title=alert.title,
        lines=alert.lines,
        path=alert.path,
        at=alert.at,
        open=alert.is_open,
        deliveries=[_delivery(delivery) for delivery in alert.deliveries.all()],
    )


def _delivery(delivery: models.Delivery) -> AlertDelivery:
    return AlertDelivery(
        destination=delivery.destination_name,
        state=models.State(delivery.state),
        result=delivery.result,
        tries=delivery.tries,
        tried_at=delivery.tried_at,
        failure=delivery.failure,
        next_try_at=delivery.next_try_at if delivery.state == models.State.WAITING else None,
    )
