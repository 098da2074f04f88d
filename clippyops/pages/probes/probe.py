"""The probe page, and the requests that start a run."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.api import streams
from clippyops.demo import environments as demo
from clippyops.pages.environments.revisions import require_shown_revision
from clippyops.pages.parts.forms import ExactText, Form, text_area
from clippyops.pages.parts.frame import actor_of, page, submitted
from clippyops.pages.probes import evidence
from probes.audit.actors import Actor
from probes.core.diagnosis.verdict import Outcome
from probes.core.errors import NotFound, Refused, Unavailable
from probes.core.targets import bundled
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.history import search
from probes.runs.models import Probe
from probes.runs.probes import conversations, prompts, start
from probes.runs.probes.start import Options, Run


class ProbeForm(Form):
    prompt = ExactText(widget=text_area(3, "Ask the target something"))
    fresh_token = forms.BooleanField(required=False)
    confirmed = forms.BooleanField(required=False)
    conversation = forms.IntegerField(required=False)
    again = forms.IntegerField(required=False)  # that probe's prompt, which a text box may be unable to hold

    def start(self, actor: Actor, environment: Environment) -> Run:
        self.require_valid()
        data = self.cleaned_data
        prompt = data["prompt"]
        if data["again"]:
            prompt = prompts.as_typed(actor, search.find(data["again"]), environment)
        conversation = conversations.find(data["conversation"]) if data["conversation"] else None
        options = Options(confirmed=data["confirmed"], conversation=conversation)
        return start.probe(actor, environment, Ask(prompt, fresh_token=data["fresh_token"]), options)


@require_http_methods(["GET", "HEAD", "POST"])
def probe(request: HttpRequest, slug: str) -> HttpResponseBase:
    environment, form = lookup.environment(slug), ProbeForm(submitted(request))
    if form.is_bound:
        with nullcontext() if streams.wants_stream(request) else form.showing_refusals():
            return respond(request, form.start(actor_of(request), environment))
    values = {}
    if (number := request.GET.get("continue", "")).isdecimal():
        with suppress(NotFound):
            chosen = search.find(int(number))
            if chosen.environment_id == environment.pk:
                values = evidence.of(search.latest_turn(chosen)) | {"continuing": True}
    return _page(request, environment, form, values)


@require_POST
def again(request: HttpRequest, number: int) -> HttpResponse:
    """Open the probe page with this probe's prompt. On prod, or if it had earlier turns, it waits for Send."""
    earlier = search.find(number)
    environment = earlier.environment
    try:
        typed = prompts.as_typed(actor_of(request), earlier, environment)
    except Refused as refusal:
        form = ProbeForm({})
        form.refuse(refusal)
        return _page(request, environment, form, {})
    form = ProbeForm(initial={"again": earlier.pk})
    if typed == earlier.prompt:
        form.initial["prompt"] = typed
    else:  # the box may show neither the secret nor a mask that an edit would send
        hint = f"The prompt of probe {earlier.pk} holds a secret, and is sent as it was typed. Type here to replace it."
        form.fields["prompt"].widget.attrs["placeholder"] = hint
    turns = earlier.conversation.probes.exclude(outcome=Outcome.ERROR) if earlier.conversation else Probe.objects.none()
    before = list(turns.filter(id__lt=earlier.pk).order_by("id"))
    values = {"autostart": environment.tier != "prod" and not before, "repeated": earlier, "before": before}
    values["calls_tools"] = any(turn.tool_calls for turn in before)
    return _page(request, environment, form, values)


def respond(request: HttpRequest, run: Run) -> HttpResponseBase:
    """The page fetches the finished probe as HTML, so its stream ends with no more than it needs to."""
    if streams.wants_stream(request):
        needed = ("outcome", "not_stored")
        return streams.events(request, run, lambda result: {name: result.get(name) for name in needed})
    if lost := streams.wait(request, run).get("not_stored"):
        raise Unavailable(lost)
    return redirect("result", run.probe.pk)


def _page(request: HttpRequest, environment: Environment, form: ProbeForm, values: dict[str, object]) -> HttpResponse:
    values = values | {
        "environment": environment,
        "form": form,
        "limit": bundled.target(environment.revision.script.profile).prompt_units or "",
        "samples": demo.SAMPLES,
        "fault_samples": demo.FAULT_SAMPLES if environment.demo else (),
    }
    return page(request, "probes/probe", values, form.http_status)


# Validate and Test credentials, on an environment's page.


@require_POST
def check(request: HttpRequest, slug: str, begin: Callable[[Actor, Environment, Options], Run]) -> HttpResponseBase:
    """Validate, or Test credentials."""
    environment = lookup.environment(slug)
    require_shown_revision(request, environment)
    options = Options(confirmed="confirmed" in request.POST)
    return respond(request, begin(actor_of(request), environment, options))
