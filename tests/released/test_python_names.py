"""A program that imports a release's public names, and calls them as it could then, still works."""

from types import SimpleNamespace

import pytest

from tests.released import listings, python_names


@pytest.mark.parametrize("release", listings.RELEASES)
def test_every_released_python_name_works_by_its_released_path(release):
    """Put back what this names, or add its row to probes/released_names.py."""
    modules = listings.read(release, "python")
    listings.fail_on([loss for module, lines in modules.items() for loss in python_names.losses(module, lines)])


@pytest.mark.parametrize(
    ("present", "complaint"),
    [
        (lambda b, a=1, *, c=2: None, "it must begin with a, b"),
        (lambda a, *, b=1, c=2: None, "it must begin with a, b"),
        (lambda a, b=1: None, "c is gone"),
        (lambda a, b, *, c=2: None, "b needs a default"),
        (lambda a, b=1, *, c=2, d: None, "d needs a default"),
        (5, "cannot be called"),
    ],
)
def test_a_change_that_breaks_a_caller_is_named(present, complaint):
    (loss,) = python_names.line_losses(SimpleNamespace(send=present), "send(a, b=, *, c=)")
    assert complaint in loss


def test_a_new_optional_parameter_breaks_no_caller():
    module = SimpleNamespace(send=lambda a=0, b=1, d=3, *, c=2, e=4: None)
    assert python_names.line_losses(module, "send(a, b=, *, c=)") == []


def test_a_lost_attribute_is_named():
    module = SimpleNamespace(Number=complex)
    assert python_names.line_losses(module, "Number has real unreal") == ["Number.unreal is missing"]
