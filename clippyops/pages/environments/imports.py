"""Importing settings: a preview first, then the change."""

import secrets

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from clippyops.pages.environments.revisions import announce, base_of
from clippyops.pages.parts.forms import ExactText, Form, WriteOnlyArea
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.audit.actors import Right
from probes.core.config import configfile, limits
from probes.core.errors import Invalid, Refused
from probes.environments import changes, lookup, vault
from probes.environments.imports import proposal
from probes.environments.models import Environment

_PENDING = "imports"
_MOST_PENDING = 10  # each tab has a preview of its own


class ImportForm(Form):
    file = forms.FileField(label="A file", required=False, allow_empty_file=True)
    text = ExactText(label="Or paste it", widget=WriteOnlyArea({"rows": 8, "spellcheck": "false", "class": "code"}))

    def content(self) -> str:
        file, text = self.cleaned_data["file"], self.cleaned_data["text"]
        if (file is not None) == bool(text.strip()):
            raise Invalid("Choose a file or paste text, one of the two.")
        return str(text) if file is None else configfile.decode(file.read(limits.IMPORT_BYTES + 1))


@require_http_methods(["GET", "HEAD", "POST"])
def preview_or_apply(request: HttpRequest, slug: str) -> HttpResponse:
    """Between the preview and the confirmation the text waits in the session, encrypted, not in the page."""
    environment, actor = lookup.environment(slug), actor_of(request)
    form, values = ImportForm(submitted(request), request.FILES or None), {}
    if form.is_valid():
        with form.showing_refusals():
            actor.require(Right.to_work_on(environment.tier), environment.slug)
            ticket = request.POST.get("ticket", "")
            text = _pending(request, environment, ticket) if ticket else form.content()
            found = proposal.read(text, environment.revision)
            plan = changes.preview(actor, environment, environment.revision.number, found.change)
            values = {
                "found": found,
                "plan": plan,
                "differences": found.preview(plan.differences),
                "ticket": ticket or _hold(request, environment, text),
            }
            if ticket:
                plan = changes.save(
                    actor, environment, base_of(request), found.change, confirmed="confirmed" in request.POST
                )
                request.session[_PENDING] = [held for held in request.session[_PENDING] if held[0] != ticket]
                announce(request, environment, plan)
                return redirect("environment", environment.slug)
    return page(request, "environments/import", {"environment": environment, "form": form, **values}, form.http_status)


def _hold(request: HttpRequest, environment: Environment, text: str) -> str:
    ticket = secrets.token_hex(8)
    previews = [*request.session.get(_PENDING, []), [ticket, environment.pk, vault.seal(text, f"import/{ticket}")]]
    request.session[_PENDING] = previews[-_MOST_PENDING:]
    return ticket


def _pending(request: HttpRequest, environment: Environment, ticket: str) -> str:
    for *held, ciphertext in request.session.get(_PENDING, []):
        if held == [ticket, environment.pk]:
            return vault.unseal(ciphertext, f"import/{ticket}")
    raise Refused(
        "That preview has been applied already, or has expired. Preview the import again to see what is left."
    )
