"""A person's own page: their password and their API tokens."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods, require_POST

from clippyops.accounts import tokens, users
from clippyops.accounts.models import User
from clippyops.pages.parts.forms import Form, text_input
from clippyops.pages.parts.frame import actor_of, page, submitted, user_of
from probes.audit.actors import Role
from probes.environments import lookup


class PasswordForm(PasswordChangeForm):
    def __init__(self, user: User, data: Any) -> None:
        super().__init__(user, data)
        self._user = user
        self.fields["old_password"].widget.attrs.pop("autofocus")
        self.fields["new_password1"].help_text, self.fields["new_password2"].help_text = "10 characters or more.", ""

    def clean_old_password(self) -> str:
        if not users.check_password(self._user, self.cleaned_data["old_password"]):
            raise forms.ValidationError("That is not your password.")
        return ""


class TokenForm(Form):
    name = forms.CharField(label="What it is for", max_length=100, widget=text_input("e.g. nightly scan"))
    days = forms.IntegerField(label="Days until it expires", initial=90)
    role = forms.ChoiceField(choices=Role.choices[:-1], initial=Role.ENGINEER, label="Its role, at most")
    secrets = forms.BooleanField(required=False)
    scan_only = forms.BooleanField(required=False, label="Only for scanning")
    environments = forms.ModelMultipleChoiceField(
        lookup.by_name(),
        to_field_name="slug",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="With none ticked, it reaches every environment, later ones too.",
    )


@require_http_methods(["GET", "HEAD", "POST"])
def account(request: HttpRequest) -> HttpResponse:
    user, changing = user_of(request), "old_password" in request.POST
    password = PasswordForm(user, request.POST if changing else None)
    if password.is_valid():
        users.set_password(user, password.cleaned_data["new_password1"])
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed, and your other sessions are signed out.")
        return redirect("account")

    initial = {"role": "viewer"} if user.role == "viewer" else {}
    form, token = TokenForm(None if changing else submitted(request), initial=initial), ""
    if form.is_valid():
        data = form.cleaned_data
        with form.showing_refusals():
            token = tokens.create(
                actor_of(request),
                user,
                data["name"],
                data["days"],
                Role(data["role"]),
                secrets_too=data["secrets"],
                environments=list(data["environments"]),
                scan_only=data["scan_only"],
            )
            form = TokenForm(initial=initial)
    values = {"me": user, "password": password, "form": form, "token": token}
    return page(request, "account/account", values, 400 if password.errors else form.http_status)


@require_POST
def revoke(request: HttpRequest, public_id: str) -> HttpResponse:
    tokens.revoke(actor_of(request), public_id)
    messages.success(request, "The token is revoked.")
    return redirect("users" if "users" in request.POST else "account")
