"""Editing a script: check it, try it against an environment, save it."""

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.pages.adapters import library
from clippyops.pages.parts.forms import ExactText, Form, text_area, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from clippyops.pages.probes import probe
from probes.adapters import uploads
from probes.audit.actors import Right
from probes.core.errors import Conflict, Invalid
from probes.core.scripts import check
from probes.core.turn import validation
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.runs import starting

_STARTER = """\
def pre_process(context, inference_input):
    return PreProcessResult(
        url=context.vars["chat_url"],
        headers={"Authorization": "Bearer " + context.secrets["api_key"]},
        json_body={"message": inference_input.prompt},
    )


def post_process(context, raw_response):
    if raw_response.status_code == 429:
        raise_rate_limited("rate limited", retry_after=30)
    if raw_response.status_code != 200:
        raise_target_error(f"status {raw_response.status_code}")
    return PostProcessResult(output=raw_response.json_body["reply"])
"""


class EditorForm(Form):
    name = forms.CharField(required=False, widget=text_input("e.g. support-bot"))
    source = ExactText(label="Script", widget=forms.Textarea({"class": "code", "spellcheck": "false", "wrap": "off"}))
    base = forms.IntegerField(required=False, widget=forms.HiddenInput)
    environment = forms.ModelChoiceField(lookup.in_use(), to_field_name="slug", required=False, empty_label=None)
    prompt = ExactText(initial=validation.PROMPT, widget=text_area(2))
    confirmed = forms.BooleanField(required=False)


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, name: str = "", number: int = 0) -> HttpResponse:
    actor = actor_of(request)
    actor.require(Right.ADMINISTER, name)
    initial: dict[str, object] = {"source": _STARTER, "base": 0}
    if name:
        start = library.find(name, number)
        own = {"name": f"my-{name}"} if start.adapter.bundled else {"name": name, "base": uploads.newest_number(name)}
        initial |= {"source": start.source, **own}
    form, values = EditorForm(submitted(request), initial=initial), {}
    if form.is_valid():
        data = form.cleaned_data
        with form.showing_refusals():
            script = uploads.draft(data["name"], data["source"])
            values = {"problems": check.problems(script.source), "keys": script.keys, "checked": True}
            if "save" in request.POST:
                return library.saved(request, uploads.save(actor, data["name"], data["source"], data["base"] or 0))
    if isinstance(conflict := form.refusal, Conflict):
        form = EditorForm(request.POST.dict() | {"base": uploads.newest_number(script.name)})
        form.refuse(conflict)
    title = f"Edit {name} v{number}" if name else "Write an adapter"
    return page(request, "adapters/editor", values | {"form": form, "title": title}, form.http_status)


@require_POST
def try_draft(request: HttpRequest) -> HttpResponseBase:
    actor, form = actor_of(request), EditorForm(request.POST)
    actor.require(Right.ADMINISTER)
    if not (form.is_valid() and (data := form.cleaned_data)["environment"]):
        raise Invalid({"environment": "Choose the environment to try it against."})
    options = starting.Options(
        confirmed=data["confirmed"], draft=uploads.draft(data["name"] or "draft", data["source"])
    )
    return probe.respond(request, starting.probe(actor, data["environment"], Ask(data["prompt"], attempts=1), options))
