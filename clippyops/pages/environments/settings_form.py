"""The Settings form: its fields, built from the adapter's keys, the secrets' expiry dates, and its folds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, cast

from django import forms
from django.contrib import messages
from django.forms import BoundField
from django.http import HttpRequest

from clippyops.pages.parts.forms import ExactText, Form, secret_input, text_area, text_input
from clippyops.pages.parts.frame import actor_of
from probes.adapters.models import Version
from probes.core.config import limits, not_replies, values
from probes.core.config.settings import PROXY_PASSWORD, PROXY_SECRET_NAME, PROXY_URL, PROXY_USER
from probes.core.errors import Invalid, Refused
from probes.core.scripts.script import Key
from probes.core.targets import bundled
from probes.environments import changes
from probes.environments.models import Environment, Revision, Secret, Tier
from probes.environments.plans import Change, SecretInClear
from probes.watch.notices import expiries
from probes.watch.notices.expiries import Expiry

# The date beside each secret in the Settings form.


_NAMES_SHOWN = 5
_DATE_PREFIX = "expires."
_SHOWN_PREFIX = "initial-"  # before the name of the hidden field that holds the date which the page showed
_VERSIONS = Version.objects.select_related("adapter").only("number", "adapter__name")
# The label and help of each setting that is ClippyOps's own, and the cause whose advice a target adds to that help.
_OTHERS = {
    "expect.issuer": ("Issuer", "Who must have issued the token: its iss claim, exactly.", "issuer_mismatch"),
    "expect.audience": ("Audience", "Whom the token must be for: its aud claim.", "audience_mismatch"),
    "expect.scope": ("Scope", "What the token must allow: its scope claim.", "scope_missing"),
    not_replies.SETTING: (
        "Texts that are not replies",
        f"One a line, up to {limits.NOT_REPLIES}. Letter case and white space make no difference.",
        "",
    ),
    "connection.ca_bundle": ("CA bundle", "PEM certificates to trust, beside the public ones.", ""),
    PROXY_URL: ("Proxy", "An HTTP proxy for a probe's requests.", ""),
    PROXY_USER: ("Proxy user", "", ""),
}


class ExpiryDateField(forms.DateField):
    """A date makes no revision, so only the hidden field keeps a stale tab from putting an old one back."""

    def __init__(self, initial: date | None = None) -> None:
        super().__init__(
            label="Expires on",
            required=False,
            initial=initial and initial.isoformat(),
            show_hidden_initial=True,
            input_formats=["%Y-%m-%d"],
            error_messages={"invalid": "Write the date as year-month-day, such as 2030-01-31."},
            widget=forms.DateInput({"type": "date"}),
        )

    def validate(self, value: date | None) -> None:
        try:
            changes.check_expiry(value)
        except Invalid as error:
            raise forms.ValidationError(error.fields["expires_on"]) from None


def _edited_dates(data: Mapping[str, Any]) -> list[str]:
    """Return the names of the date fields that no longer hold what the page showed."""
    return [name for name in data if name.startswith(_DATE_PREFIX) and data[name] != data.get(_SHOWN_PREFIX + name, "")]


def save_expiry_dates(request: HttpRequest, environment: Environment) -> bool:
    """Note the edited dates on the secrets as they have just been saved. Return whether any changed."""
    is_changed = False
    for field in _edited_dates(request.POST):
        setting = field.removeprefix(_DATE_PREFIX)
        name = Secret.name_of(setting)
        if name not in environment.revision.stored_secrets:
            continue
        try:
            day = ExpiryDateField().clean(request.POST[field])
        except forms.ValidationError as error:
            raise Invalid({field: error.messages[0]}) from None
        if changes.note_expiry(actor_of(request), environment, name, day):
            is_changed = True
            messages.success(
                request, f"Noted that {setting} expires on {day}." if day else f"Cleared {setting}'s date."
            )
    return is_changed


# The form for an environment's settings, built from its adapter's keys.


@dataclass(frozen=True)
class Row:
    key: Key
    field: forms.BoundField
    remove: forms.BoundField | None
    stored: Secret | None
    declared: bool
    date: forms.BoundField | None = None  # of a secret
    expiry: Expiry | None = None  # of the secret, or of the certificate at the var's URL
    hide: forms.BoundField | None = None  # makes a secret of a URL


def version_field() -> "forms.ModelChoiceField[Version]":
    return forms.ModelChoiceField(_VERSIONS, empty_label=None, label="Adapter")


class EnvironmentForm(Form):
    """Its fields are named as the settings are. It yields only what was changed from `revision`."""

    base = forms.IntegerField(widget=forms.HiddenInput)
    tier = forms.ChoiceField(choices=Tier.choices)
    adapter = version_field()
    confirmed = forms.BooleanField(required=False)
    new_var = forms.CharField(label="Add a var", required=False, widget=text_input("name"))
    new_var_value = ExactText(label="The var's value", widget=text_area(1))
    new_secret = forms.CharField(label="Add a secret", required=False, widget=text_input("name"))
    new_secret_value = ExactText(label="The secret's value", widget=secret_input(lines=True))

    def __init__(self, revision: Revision, data: Any = None) -> None:
        initial = {"base": revision.number, "tier": revision.tier, "adapter": revision.version, **revision.settings}
        super().__init__(data, initial=initial, auto_id="%s", use_required_attribute=False)
        self.revision, script = revision, revision.script
        self.versions = list(_VERSIONS.all())  # read once: the field would ask for them at each look
        cast(forms.ChoiceField, self.fields["adapter"]).choices = [
            (version.pk, str(version)) for version in self.versions
        ]
        self._keys = {key.setting: key for key in revision.keys}
        for setting, key in self._keys.items():
            self.fields[setting] = self._field(key)
            if key.name in revision.stored_secrets or key not in script.keys:
                self.fields[f"remove.{setting}"] = forms.BooleanField(label="Remove", required=False)
            elif key.name in script.hideable_urls and (key.url or values.is_url(revision.vars.get(key.name, ""))):
                self.fields[f"hide.{setting}"] = forms.BooleanField(label="Keep it secret", required=False)
        target = bundled.target(script.profile)
        widgets = {
            "expect.issuer": text_input("e.g. https://sso.example.com/realms/myrealm"),
            "expect.audience": text_input("e.g. chat-api"),
            "expect.scope": text_input(f"e.g. {target.token.default_scope or 'chat'}"),
            not_replies.SETTING: text_area(2, "e.g. Sorry, something went wrong. Please try again."),
            PROXY_URL: text_input("e.g. http://proxy.example.com:3128"),
            PROXY_USER: text_input(),
            "connection.ca_bundle": text_area(2, "-----BEGIN CERTIFICATE-----"),
        }
        for setting, (label, help_text, cause) in _OTHERS.items():
            advised = f"{help_text} {target.advice.get(cause, '')}".strip()
            self.fields[setting] = ExactText(label=label, help_text=advised, widget=widgets[setting])
        self._add_proxy_password()
        for setting in (*self._keys, PROXY_PASSWORD):
            if name := Secret.name_of(setting):
                stored = revision.stored_secrets.get(name)
                noted = stored.expires_on if stored else None
                self.fields[_DATE_PREFIX + setting] = ExpiryDateField(noted)

    def _add_proxy_password(self) -> None:
        stored = PROXY_SECRET_NAME in self.revision.stored_secrets
        self.fields[PROXY_PASSWORD] = ExactText(
            label="Proxy password",
            help_text="Encrypted, never shown again, and never exported.",
            widget=secret_input(placeholder="Leave blank to keep it" if stored else ""),
        )
        if stored:
            self.fields[f"remove.{PROXY_PASSWORD}"] = forms.BooleanField(label="Remove", required=False)

    def _field(self, key: Key) -> forms.Field:
        hint = key.default or (key.example and f"e.g. {key.example}")
        if key.secret:
            kept = "Leave blank to keep it" if key.name in self.revision.stored_secrets else hint
            widget = secret_input(lines=key.free and not key.url, placeholder=kept)
        elif key.choices:
            widget = forms.Select(choices=[(choice, choice) for choice in key.choices])
            self.initial.setdefault(key.setting, key.default)
        else:
            widget = text_area(1, hint) if key.free and not key.url else text_input(hint)
        default = f" Default: {key.default}." if key.default and not key.secret else ""
        return ExactText(label=key.name, help_text=(key.help + default).strip(), widget=widget)

    @property
    def newer(self) -> Version | None:
        """The newest version of the revision's adapter, unless that is the one in use."""
        used = self.revision.version
        newest = next(version for version in self.versions if version.adapter_id == used.adapter_id)
        return None if newest == used else newest

    @cached_property
    def rows(self) -> list[Row]:
        return [self._row(key) for key in self._keys.values()]

    def _row(self, key: Key) -> Row:
        remove = self[name] if (name := f"remove.{key.setting}") in self.fields else None
        stored = self.revision.stored_secrets.get(key.name) if key.secret else None
        date = self[_DATE_PREFIX + key.setting] if key.secret else None
        expiring = key.setting if key.secret else expiries.host_of(self.revision.vars.get(key.name, ""))
        declared = key in self.revision.script.keys or key.url
        hide = self[name] if (name := f"hide.{key.setting}") in self.fields else None
        return Row(key, self[key.setting], remove, stored, declared, date, self._expiries.get(expiring), hide)

    @cached_property
    def _expiries(self) -> dict[str, Expiry]:
        return {expiry.name: expiry for expiry in expiries.of(self.revision.environment)}

    def expectations(self) -> list[forms.BoundField]:
        return [
            self[setting] for setting in _OTHERS if setting.startswith("expect.") and setting != not_replies.SETTING
        ]

    def not_replies_field(self) -> forms.BoundField:
        return self[not_replies.SETTING]

    def connection(self) -> list[forms.BoundField]:
        return [self[setting] for setting in _OTHERS if setting.startswith("connection.")]

    def proxy_password(self) -> Row:
        remove = self[name] if (name := f"remove.{PROXY_PASSWORD}") in self.fields else None
        stored = self.revision.stored_secrets.get(PROXY_SECRET_NAME)
        key, date = Key(PROXY_SECRET_NAME, secret=True), self[_DATE_PREFIX + PROXY_PASSWORD]
        expiry = self._expiries.get(PROXY_PASSWORD)
        return Row(key, self[PROXY_PASSWORD], remove, stored, declared=True, date=date, expiry=expiry)

    def clean(self) -> None:
        for name in ("new_var", "new_secret"):
            if self.cleaned_data.get(f"{name}_value") and not self.cleaned_data.get(name):
                self.add_error(name, "Give it a name.")
        if self.cleaned_data.get("new_secret") and not self.cleaned_data.get("new_secret_value"):
            self.add_error("new_secret_value", "Give it a value.")
        for field in _edited_dates(self.data):
            setting = field.removeprefix(_DATE_PREFIX)
            has_value = Secret.name_of(setting) in self.revision.stored_secrets or self.cleaned_data.get(setting)
            if self.cleaned_data.get(field) and not has_value:
                self.add_error(field, "A date belongs to a value. Enter the secret too, or clear the date.")

    def change(self) -> Change:
        data = self.cleaned_data
        settings: dict[str, str | None] = {}
        for setting in (*self._keys, *_OTHERS, PROXY_PASSWORD):
            if data.get(f"remove.{setting}") and not self._has_new_value(setting):
                settings[setting] = None
            elif data.get(f"hide.{setting}") and data[setting]:
                settings[Secret.setting_of(self._keys[setting].name)] = data[setting]
            elif self._is_edited(setting):
                settings[setting] = data[setting]
        stored = self.revision.settings | {f"secrets.{name}": "set" for name in self.revision.stored_secrets}
        for kind in ("var", "secret"):
            if name := data[f"new_{kind}"]:
                setting = f"{kind}s.{name}"
                if settings.get(setting, stored.get(setting)):
                    advice = "Change it there, or choose another name."
                    raise Invalid({f"new_{kind}": f"There is a {kind} of this name above. {advice}"})
                settings[setting] = data[f"new_{kind}_value"]
        tier = None if data["tier"] == self.revision.tier else data["tier"]
        return Change(settings, tier, None if data["adapter"] == self.revision.version else data["adapter"])

    def replaced_not_removed(self) -> list[str]:
        """A typed value outweighs a tick on Remove."""
        ticked = [setting for setting in (*self._keys, PROXY_PASSWORD) if self.cleaned_data.get(f"remove.{setting}")]
        return [setting for setting in ticked if self._has_new_value(setting)]

    def _is_edited(self, setting: str) -> bool:
        shown = self.fields[setting].to_python(self.initial.get(setting))
        return setting in self.data and self.cleaned_data[setting] != shown

    def _has_new_value(self, setting: str) -> bool:
        return self._is_edited(setting) and bool(self.cleaned_data[setting].strip())

    def refuse(self, refusal: Refused) -> None:
        """Keep what was typed, but for the credentials that a field was refused for holding."""
        if isinstance(refusal, Invalid) and refusal.fields:  # a URL that was to become a secret is in its var's field
            fields = {self._field_of(setting): problem for setting, problem in refusal.fields.items()}
            refusal = type(refusal)(fields)
        super().refuse(refusal)
        data = {name: self.data[name] for name in self.data}
        for name in (*refusal.fields, "new_var_value") if isinstance(refusal, Invalid) else ():
            if name in data:
                data[name] = "" if isinstance(refusal, SecretInClear) else values.without_credentials(data[name])
        self.data = data

    def _field_of(self, setting: str) -> str:
        as_var = f"vars.{Secret.name_of(setting)}"
        return as_var if setting not in self.fields and as_var in self.fields else setting

    def rebased(self, revision: Revision) -> "EnvironmentForm":
        """Return a form on a newer revision, with this one's edits typed into it."""
        change, fresh = self.change(), EnvironmentForm(revision)
        data = {field.name: field.value() for field in fresh if field.value() is not None}
        data |= {name: self.data[name] for name in ("new_var", "new_var_value", "new_secret") if name in self.data}
        data |= {
            f"remove.{name}" if value is None else name: "on" if value is None else value
            for name, value in change.settings.items()
        }
        data |= {name: self.data[name] for name in self.data if name.startswith("hide.")}
        data |= {_SHOWN_PREFIX + name: fresh[name].value() or "" for name in _edited_dates(data)}
        for name in _edited_dates(self.data):
            data |= {name: self.data[name], _SHOWN_PREFIX + name: data.get(name, "")}
        data |= {"tier": change.tier or revision.tier, "adapter": (change.version or revision.version).pk}
        return EnvironmentForm(revision, data)


# What the Settings form shows at once, and which of its folds are open.


@dataclass(frozen=True)
class Folds:
    """A fold is open when it holds an error, or a value that is not the default."""

    form: EnvironmentForm

    @cached_property
    def _rows(self) -> list[Row]:
        return self.form.rows

    @property
    def needed(self) -> list[Row]:
        return [row for row in self._rows if not self._is_optional(row)]

    @property
    def optional(self) -> list[Row]:
        return [row for row in self._rows if self._is_optional(row)]

    @property
    def optional_names(self) -> str:
        names = [row.key.name for row in self.optional]
        return ", ".join(names[:_NAMES_SHOWN]) + (" and more" if len(names) > _NAMES_SHOWN else "")

    def _is_optional(self, row: Row) -> bool:
        """A script that requires no var has not said which ones matter, so all of them are shown."""
        if row.key.required or row.key.secret:
            return False
        return any(other.key.required and not other.key.secret for other in self._rows)

    @property
    def dated(self) -> list[Row]:
        proxy = self.form.proxy_password()
        rows = [row for row in self._rows if row.key.secret]
        return [*rows, proxy] if proxy.stored or _holds_something([proxy.date]) else rows

    @property
    def optional_is_open(self) -> bool:
        return any(_holds_something([row.field, row.remove], row.key.default) for row in self.optional)

    @property
    def expectations_are_open(self) -> bool:
        return _holds_something(self.form.expectations())

    @property
    def not_replies_are_open(self) -> bool:
        return _holds_something([self.form.not_replies_field()])

    @property
    def connection_is_open(self) -> bool:
        password = self.form.proxy_password()
        return bool(password.stored) or _holds_something([*self.form.connection(), password.field])

    @property
    def dates_are_open(self) -> bool:
        """A noted date is shown under its secret as well, so it opens the fold only once it is near."""
        if any(row.expiry and row.expiry.is_due for row in self.dated):
            return True
        return self._is_edited(row.date for row in self.dated)

    @property
    def adapter_is_open(self) -> bool:
        return self.form.newer is not None or self._is_edited([self.form["adapter"], self.form["tier"]])

    @property
    def new_key_is_open(self) -> bool:
        return _holds_something(self.form[name] for name in self.form.fields if name.startswith("new_"))

    def _is_edited(self, fields: Iterable[BoundField | None]) -> bool:
        if not self.form.is_bound:
            return False
        return any(field.errors or field.name in self.form.changed_data for field in fields if field is not None)


def _holds_something(fields: Iterable[BoundField | None], default: str | None = None) -> bool:
    present = [field for field in fields if field is not None]
    return any(field.errors or (field.value() and field.value() != default) for field in present)
