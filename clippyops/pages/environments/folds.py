"""What the Settings form shows at once, and which of its folds are open."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.forms import BoundField

from clippyops.pages.environments.settings_form import EnvironmentForm, Row

_NAMES_SHOWN = 5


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
