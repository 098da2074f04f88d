"""The list of adapters, and one version of one."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from clippyops.demo import careless
from clippyops.pages.adapters import code
from clippyops.pages.parts.forms import ExactText, Form, text_area, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.adapters import corrections, versions
from probes.adapters.models import Adapter, Version
from probes.core.config import limits, script_size
from probes.core.errors import Conflict, Invalid, NotFound
from probes.core.sandbox import confinement
from probes.core.scripts import assembly, check
from probes.core.scripts.script import Key, Script
from probes.environments import lookup
from probes.environments.models import Environment


class UploadForm(Form):
    source = forms.FileField(label="Script", required=False, widget=forms.FileInput({"accept": ".py,text/x-python"}))
    name = forms.CharField(
        required=False, help_text="An existing name gets a new version.", widget=text_input("the file's name")
    )
    kept = forms.JSONField(required=False, widget=forms.HiddenInput)  # the file's name and text, while we ask

    def upload(self) -> tuple[str, str]:
        if file := self.cleaned_data["source"]:
            return file.name, script_size.read_script(file)
        match self.cleaned_data["kept"]:
            case [str(filename), str(source)]:
                return filename, source
        raise Invalid({"source": "Choose a file."})


class KeyForm(Form):
    """One key of `script`, or one to add to it."""

    name = forms.CharField(widget=text_input("another key"))
    kind = forms.ChoiceField(choices=[("var", "var"), ("url", "URL var"), ("secret", "secret")], initial="var")
    unset = forms.ChoiceField(
        label="When unset",
        choices=[("default", "use the default"), ("required", "it is required"), ("omit", "leave it out")],
        initial="default",
    )
    default = ExactText(widget=text_area(1))
    help = forms.CharField(required=False, max_length=300)

    def __init__(self, *arguments: Any, script: Script | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.stored_defaults = {key.name: key.default for key in script.keys} if script else {}

    @staticmethod
    def initial_of(key: Key) -> dict[str, object]:
        unset = "required" if key.required else "omit" if key.default is None else "default"
        return asdict(key) | {"kind": "secret" if key.secret else "url" if key.url else "var", "unset": unset}

    def clean_default(self) -> str:
        default: str = self.cleaned_data["default"]
        typed = default and default != self.stored_defaults.get(self.cleaned_data.get("name", ""))
        if typed and self.cleaned_data.get("unset") != "default":
            raise forms.ValidationError("This would never be used. Choose “use the default”, or clear it.")
        return default

    def key(self) -> Key:
        data = self.cleaned_data
        key = Key(data["name"], data["kind"] == "secret", help=data["help"], url=data["kind"] == "url", free=True)
        default = {"default": data["default"], "required": "", "omit": None}[data["unset"]]
        return replace(key, required=data["unset"] == "required", default=default)


KeyForms = forms.formset_factory(KeyForm, extra=1, can_delete=True, can_delete_extra=False, max_num=limits.KEYS + 1)


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: HttpRequest) -> HttpResponse:
    form = UploadForm(submitted(request), request.FILES or None)
    asked: dict[str, str] = {}
    if form.is_valid():
        with form.showing_refusals():
            filename, source = form.upload()
            named = request.POST.get("version_of") or form.cleaned_data["name"]
            name = named or versions.name_of(filename)
            try:  # many a script is called adapter.py, so a file's name alone adds no version
                return saved(request, versions.save(actor_of(request), name, source, None if named else 0))
            except versions.NameTaken:
                asked = {"filename": filename, "name": name, "kept": json.dumps([filename, source])}
    environments = list(lookup.in_use())
    rows = [
        (
            adapter.versions.defer("source").first(),
            [environment for environment in environments if environment.revision.version.adapter == adapter],
        )
        for adapter in Adapter.objects.all()
    ]
    values = {"rows": rows, "form": form, "asked": asked, "landlock": confinement.landlock_version()}
    if any(environment.demo and environment.slug == "dev" for environment in environments):
        values["careless"] = careless.unmended()
    return page(request, "adapters/list", values, 409 if asked else form.http_status)


@require_http_methods(["GET", "HEAD", "POST"])
def version(request: HttpRequest, name: str, number: int) -> HttpResponse:
    shown, form = find(name, number), Form(submitted(request))
    rows = KeyForms(request.POST, form_kwargs={"script": shown.script}) if form.is_bound else _rows(shown.script.keys)
    if form.is_valid() and rows.is_valid():
        keys = [row.key() for row in rows if row.cleaned_data and row not in rows.deleted_forms]
        with form.showing_refusals():
            return saved(request, versions.correct(actor_of(request), shown, keys))
        if isinstance(form.refusal, Conflict):
            newest = versions.find(name)
            merged = corrections.merge(shown.script.keys, keys, newest.script.keys)
            settings = {key.setting for key in merged}
            rows = _rows(merged, dropped=[key for key in newest.script.keys if key.setting not in settings])
            form.add_error(None, f"The keys below are those of {newest}, with your changes.")
            shown = newest
    others = list(shown.adapter.versions.defer("source"))
    against = request.GET.get("against", str(shown.number - 1))
    earlier = next((other for other in others if str(other.number) == against and other != shown), None)
    values = {
        "version": shown,
        "versions": others,
        "listing": code.listing(shown.source),
        "mended": versions.mended_since(shown),
        "earlier": earlier,
        "diff": code.diff(text) if earlier and (text := _diff(earlier, shown)) else "",
        "problems": check.problems(shown.source),
        "pinned_by": lookup.in_use().filter(current__version=shown),
        "correctable": (shown == others[0] or form.is_bound) and not (shown.adapter.bundled or shown.is_erased),
        "overruled": corrections.overruled_defaults(shown.script),
        "rows": rows,
        "form": form,
        "to_move": _environment_to_move(request, shown),
    }
    return page(request, "adapters/version", values, 400 if rows.total_error_count() else form.http_status)


def _environment_to_move(request: HttpRequest, shown: Version) -> Environment | None:
    """The editor names the environment that a guard was drilled on."""
    slug = request.GET.get("environment")
    others = lookup.in_use().exclude(current__version=shown) if slug else ()
    return next((environment for environment in others if environment.slug == slug), None)


def find(name: str, number: int) -> Version:
    try:
        return versions.find(f"{name}@{number}")
    except Invalid:
        raise NotFound(f"There is no version {number} of {name}.") from None


def saved(request: HttpRequest, made: Version, drilled_on: Environment | None = None) -> HttpResponse:
    messages.success(request, f"This is {made}. Check its keys, then choose it in an environment's settings.")
    query = {"environment": drilled_on.slug} if drilled_on else None
    return redirect(reverse("adapter", args=[made.adapter.name, made.number], query=query))


def _rows(keys: Sequence[Key], dropped: Sequence[Key] = ()) -> "forms.BaseFormSet[KeyForm]":
    return KeyForms(initial=[KeyForm.initial_of(key) | {"DELETE": key in dropped} for key in (*keys, *dropped)])


def _diff(old: Version, new: Version) -> str:
    def with_keys(version: Version) -> str:
        keys = [
            f"# key {key.setting}: required={key.required} default={key.default!r} url={key.url} {key.help}"
            for key in version.script.keys
        ]
        return "\n".join([version.source, *keys])

    return assembly.diff(with_keys(old), with_keys(new), str(old), str(new))
