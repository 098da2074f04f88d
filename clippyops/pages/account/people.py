"""The users page."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.accounts import links, users
from clippyops.accounts.models import User
from clippyops.pages.parts.forms import Form, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted
from probes.audit.actors import Right, Role
from probes.core.errors import Invalid, Refused


class InviteForm(Form):
    username = forms.CharField(widget=text_input())
    role = forms.ChoiceField(choices=Role.choices, initial=Role.ENGINEER)


@require_http_methods(["GET", "HEAD", "POST"])
def listing(request: HttpRequest) -> HttpResponse:
    actor, form = actor_of(request), InviteForm(submitted(request))
    actor.require(Right.ADMINISTER, "users")
    if form.is_valid():
        with form.showing_refusals():
            return _with_link(request, users.add(actor, form.cleaned_data["username"], Role(form.cleaned_data["role"])))
    return _page(request, form)


@require_POST
def change(request: HttpRequest, name: str) -> HttpResponse:
    actor, action = actor_of(request), request.POST.get("action")
    actor.require(Right.ADMINISTER, name)
    user = users.find(name)
    if action == "link":
        return _with_link(request, user)
    # The fields beside Remove may be stale, and a removal is wanted whatever has changed since.
    removing = action == "remove"
    role = user.role if removing else request.POST.get("role", user.role)
    if role not in Role.values:
        raise Invalid({"role": f"Use one of {', '.join(Role.values)}."})
    try:
        changed = users.change(
            actor,
            user,
            role=Role(role),
            may_export_secrets=not removing and "secrets" in request.POST,
            active=not removing,
            seen=None if removing else request.POST.get("seen"),
        )
    except Refused as refusal:
        messages.error(request, str(refusal))
    else:
        if changed:
            messages.success(request, f"{user.username} is {'saved' if user.is_active else 'removed'}.")
        else:
            messages.info(request, f"There was nothing to change for {user.username} ({user.rights}).")
    return redirect("overview" if user.username == actor.name and user.role != Role.ADMIN else "users")


def _with_link(request: HttpRequest, user: User) -> HttpResponse:
    """Shown in this response alone: a message would carry the link in a cookie."""
    path = links.for_user(actor_of(request), user)
    link = settings.BASE_URL + path if settings.BASE_URL else request.build_absolute_uri(path)
    return _page(
        request,
        InviteForm(),
        link=link,
        lead=f"Send this link to {user.username}. It works once, for {links.HOURS} hours.",
    )


def _page(request: HttpRequest, form: InviteForm, **values: object) -> HttpResponse:
    values |= {"users": User.objects.prefetch_related("tokens"), "roles": Role.values, "form": form}
    return page(request, "account/users", values, form.http_status)
