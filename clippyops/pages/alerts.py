"""The recent alerts, for everyone, and their destinations, which an admin manages."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.pages.parts.forms import Form, PageForm, secret_input, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from clippyops.server import address
from probes.audit.actors import Right
from probes.environments.applications import in_use
from probes.environments.models import Application
from probes.watch.alerts import destinations
from probes.watch.alerts.models import Destination
from probes.watch.models import Schedule

_PAGE_SIZE = 25


class DestinationForm(Form):
    url = forms.CharField(label="URL", required=False, widget=secret_input())
    applications = forms.ModelMultipleChoiceField(
        Application.objects.all(), required=False, widget=forms.CheckboxSelectMultiple
    )
    # What was ticked when the page was loaded. Ticks that the user left alone change nothing.
    shown = forms.ModelMultipleChoiceField(Application.objects.all(), required=False, widget=forms.MultipleHiddenInput)

    def __init__(self, data: Any, ticked: Sequence[Application] = ()) -> None:
        super().__init__(data, initial={"applications": ticked, "shown": ticked})
        offered = [*ticked, *in_use().exclude(pk__in=[application.pk for application in ticked])]
        self.fields["applications"].widget.choices = [(application.pk, application.name) for application in offered]
        # A team with one application has nothing to choose, unless an earlier choice is there to undo.
        self.has_choice = bool(ticked) or len(offered) > 1

    @property
    def has_new_choice(self) -> bool:
        return set(self.cleaned_data["applications"]) != set(self.cleaned_data["shown"])

    @property
    def chosen(self) -> list[Application] | None:
        return list(self.cleaned_data["applications"]) or None


class AddForm(DestinationForm):
    name = forms.CharField(widget=text_input("team-chat"))

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        self.fields["url"].required = True
        self.fields["url"].help_text = "It is stored encrypted, and never shown again."


# The recent alerts, for everyone, and their destinations, which an admin manages.


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), AddForm(submitted(request))
    if form.is_bound:
        actor.require(Right.ADMINISTER, "alerts")
    if form.is_valid():
        with form.showing_refusals():
            added = destinations.add(actor, form.cleaned_data["name"], form.cleaned_data["url"], form.chosen)
            messages.success(request, f"{added.name} is added. Send it a test to see that it works.")
            return redirect("alerts")
    alerts, before = destinations.page(PageForm(request.GET).cursor, _PAGE_SIZE)
    opened = list(destinations.in_full(destinations.open_alerts()))
    values = {
        "form": form,
        "statuses": destinations.statuses(),
        "open_alerts": opened,
        "alerts": [alert for alert in alerts if alert not in opened],
        "before": before,
        "nothing_is_watched": not Schedule.objects.exists(),
    }
    return page(request, "alerts/index", values, form.http_status)


@require_http_methods(["GET", "HEAD", "POST"])
def change(request: HttpRequest, number: int) -> HttpResponse:
    destination = _for_an_admin(request, number)
    form = DestinationForm(submitted(request), list(destination.applications.all()))
    if form.is_valid():
        with form.showing_refusals():
            url = form.cleaned_data["url"]
            destinations.change(actor_of(request), destination, form.chosen, url, choose=form.has_new_choice)
            messages.success(request, f"{destination.name} gets the alerts of {destinations.scope_of(destination)}.")
            return redirect("alerts")
    return page(request, "alerts/destination", {"form": form, "destination": destination}, form.http_status)


@require_POST
def send_test(request: HttpRequest, number: int) -> HttpResponse:
    destination = _for_an_admin(request, number)
    if failure := destinations.send_test(actor_of(request), destination, address.base_url()):
        messages.error(request, f"The test to {destination.name} failed. {failure}")
    else:
        messages.success(request, f"{destination.name} accepted the test.")
    return redirect("alerts")


@require_POST
def try_again(request: HttpRequest, number: int) -> HttpResponse:
    destination = _for_an_admin(request, number)
    if destinations.try_again(actor_of(request), destination):
        messages.info(request, f"{destination.name} is tried again in a moment. Reload to see how it went.")
    else:
        messages.info(request, f"No alert is waiting for {destination.name}.")
    return redirect("alerts")


@require_POST
def skip(request: HttpRequest, number: int, delivery: int) -> HttpResponse:
    destination = _for_an_admin(request, number)
    destinations.skip(actor_of(request), destination, delivery)
    messages.success(request, f"That alert will not be tried again for {destination.name}.")
    return redirect("alerts")


@require_POST
def remove(request: HttpRequest, number: int) -> HttpResponse:
    destination = _for_an_admin(request, number)
    destinations.remove(actor_of(request), destination)
    messages.success(request, f"{destination.name} is removed.")
    return redirect("alerts")


def _for_an_admin(request: HttpRequest, number: int) -> Destination:
    actor_of(request).require(Right.ADMINISTER, "alerts")
    return destinations.numbered(number)
