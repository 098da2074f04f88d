"""Editing a script: check it, try it or drill it against an environment, save it."""

from django import forms
from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.pages.adapters import code, library
from clippyops.pages.parts.forms import ExactText, Form, text_area, text_input
from clippyops.pages.parts.frame import active_of, actor_of, page, submitted
from clippyops.pages.probes import probe
from probes.adapters import corrections, versions
from probes.adapters.models import Version
from probes.audit.actors import Actor, Right
from probes.core.errors import Conflict, Invalid, Refused
from probes.core.scripts import assembly, check
from probes.core.turn import validation
from probes.core.turn.attempts import Ask
from probes.environments import lookup
from probes.environments.models import Environment
from probes.runs.probes import drills, start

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


class EnvironmentChoice(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, environment: Environment) -> str:
        """The form's one checkbox also confirms a run in production, so the choice has to show which those are."""
        return f"{environment.slug} (production)" if environment.tier == "prod" else environment.slug


class EditorForm(Form):
    name = forms.CharField(required=False, widget=text_input("e.g. support-bot"))
    source = ExactText(label="Script", widget=forms.Textarea({"class": "code", "spellcheck": "false", "wrap": "off"}))
    base = forms.IntegerField(required=False, widget=forms.HiddenInput)
    environment = EnvironmentChoice(lookup.in_use(), to_field_name="slug", required=False, empty_label=None)
    prompt = ExactText(initial=validation.PROMPT, widget=text_area(2))
    confirmed = forms.BooleanField(required=False)
    guarded = ExactText()  # the script with the guard that the last drill offered
    drilled = forms.CharField(required=False)  # the digest of the script that it was offered for


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, name: str = "", number: int = 0) -> HttpResponse:
    actor = actor_of(request)
    actor.require(Right.ADMINISTER, name)
    start = library.find(name, number) if name else None
    own_name = name if start and not start.adapter.bundled else ""  # the one adapter that this page may add to
    form, script = EditorForm(submitted(request), initial=_initial(request, start)), None
    values: dict[str, object] = {}
    if not form.is_bound:
        script = versions.draft(form.initial["name"], form.initial["source"])
    elif form.is_valid():
        data = form.cleaned_data
        with form.showing_refusals():
            script = versions.draft(data["name"], data["source"])
            base = (data["base"] or 0) if script.name == own_name else 0
            if "save" in request.POST:
                return library.saved(request, versions.save(actor, script.name, script.source, base))
            if "guard" in request.POST:
                if data["drilled"] != script.digest:
                    raise Invalid({"source": "The script has changed since its guard was made. Drill it again."})
                made = versions.save(actor, script.name, data["guarded"], base)
                return library.saved(request, made, data["environment"])
            if "drill" in request.POST:
                values |= _drill(actor, form)
    if isinstance(conflict := form.refusal, Conflict) and not isinstance(conflict, versions.NameTaken):
        form = EditorForm(request.POST.dict() | {"base": versions.newest_number(own_name)})
        form.refuse(conflict)
    values |= {
        "form": form,
        "title": f"Edit {start}" if start else "Write an adapter",
        "own_name": own_name,
        "start": start,
        "newer": newest if start and (newest := versions.find(name)) != start else None,
        "has_code_editor": bool(finders.find("django_ace/ace/ace.js")),
    }
    if script:
        values |= {"script": script, "problems": check.problems(script.source)}
        values["overruled"] = corrections.overruled_defaults(script)
        if assembly.is_todays_reader(script.source):
            values["folded_lines"] = assembly.reader_lines(script.source)
    return page(request, "adapters/editor", values, form.http_status)


def _drill(actor: Actor, form: EditorForm) -> dict[str, object]:
    try:
        drilled = drills.run(actor, *_draft_and_where(form), guard=True)
    except Refused as refusal:
        return {"drill_refusal": str(refusal)}
    values: dict[str, object] = {"report": drilled.report, "offer": drilled.offer}
    if drilled.offer and drilled.offer.source:
        values |= {"guard_diff": code.diff(drilled.offer.diff), "guarded": code.listing(drilled.offer.source)}
    return values


def _draft_and_where(form: EditorForm) -> tuple[Environment, start.Options]:
    if not (form.is_valid() and (data := form.cleaned_data)["environment"]):
        raise Invalid({"environment": "Choose the environment to try it against."})
    draft = versions.draft(data["name"] or "draft", data["source"])
    return data["environment"], start.Options(confirmed=data["confirmed"], draft=draft)


def _initial(request: HttpRequest, start: Version | None) -> dict[str, object]:
    using_it = list(lookup.in_use().filter(current__version__adapter=start.adapter)) if start else []
    active = active_of(request, using_it) or active_of(request)
    initial: dict[str, object] = {
        "name": "",
        "source": _STARTER,
        "base": 0,
        "environment": request.GET.get("environment") or (active.slug if active else None),
    }
    if not start:
        return initial
    name = start.adapter.name
    if start.adapter.bundled:
        return initial | {"name": versions.name_for_copy(name), "source": start.source}
    return initial | {"name": name, "source": start.source, "base": start.number}


@require_POST
def try_draft(request: HttpRequest) -> HttpResponseBase:
    actor, form = actor_of(request), EditorForm(request.POST)
    actor.require(Right.ADMINISTER)
    environment, options = _draft_and_where(form)
    ask = Ask(form.cleaned_data["prompt"], attempts=1)
    return probe.respond(request, start.probe(actor, environment, ask, options))
