"""The ways in that ClippyOps adds to allauth's form: a one-time link, and single sign-on."""

import logging
from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import login, password_validation
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from clippyops.accounts import links, sso
from clippyops.accounts.models import Link
from clippyops.pages.parts.forms import Form
from clippyops.pages.parts.frame import page, submitted
from probes.core.errors import Invalid, NotFound, Unavailable

# The page that a one-time link opens.


_NEW_PASSWORD = forms.PasswordInput({"autocomplete": "new-password"})


class WelcomeForm(Form):
    username = forms.CharField(widget=forms.TextInput({"autocomplete": "username", "autofocus": True}))
    password1 = forms.CharField(label="Password", strip=False, widget=_NEW_PASSWORD, help_text="10 characters or more.")
    password2 = forms.CharField(label="Password again", strip=False, widget=_NEW_PASSWORD)

    def __init__(self, link: Link, data: Any) -> None:
        super().__init__(data)
        if link.user:
            del self.fields["username"]
            if link.user.has_usable_password():
                self.fields["password1"].required = self.fields["password2"].required = False
                self.fields["password1"].help_text = "10 characters or more. Leave it blank to keep the one you have."

    def clean_password1(self) -> str:
        if password := self.cleaned_data["password1"]:
            password_validation.validate_password(password)
        return str(password)

    def clean_password2(self) -> None:
        if self.cleaned_data.get("password1") not in (None, self.cleaned_data["password2"]):
            raise forms.ValidationError("The two passwords differ.")


@login_not_required
@require_http_methods(["GET", "HEAD", "POST"])
def welcome(request: HttpRequest, secret: str) -> HttpResponse:
    """A GET spends nothing, so that a chat program's link preview does not."""
    link = links.find(secret)
    form = WelcomeForm(link, submitted(request))
    if form.is_valid():
        try:
            login(request, links.redeem(link, form.cleaned_data.get("username", ""), form.cleaned_data["password1"]))
            return redirect("overview")
        except Invalid as refusal:
            form.refuse(refusal)
    return page(request, "account/welcome", {"form": form, "invited": link.user}, form.http_status)


# allauth's two OpenID Connect views, with a message for a provider that cannot be reached or understood.


log = logging.getLogger(__name__)


@login_not_required
def single_sign_on(request: HttpRequest, provider_id: str, view: Callable[..., HttpResponse]) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        raise NotFound("Single sign-on is not set up.")
    if request.method == "GET" and request.path.endswith("/login/"):
        return redirect("account_login")
    try:
        sso.check_discovery()
        return view(request, provider_id)
    except OSError as error:  # what requests raises
        log.error("The single sign-on provider cannot be used: %s", error)
        raise Unavailable("The single sign-on provider cannot be reached. Check CLIPPYOPS_OIDC_ISSUER.") from None
    except (KeyError, TypeError, ValueError):  # what allauth raises when an answer lacks a field, such as `sub`
        log.exception("The single sign-on provider's answer cannot be read.")
        raise Unavailable("The single sign-on provider's answer cannot be read. The server's log says why.") from None
