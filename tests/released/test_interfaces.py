"""A release's routes, commands, API schema, codes, variables and migrations are all still there."""

import pytest

from tests.released import interfaces, listings


@pytest.mark.parametrize("name", interfaces.STATIC)
@pytest.mark.parametrize("release", listings.RELEASES)
def test_nothing_that_was_released_is_lost(release, name):
    listings.fail_on(interfaces.losses(listings.read(release, name), interfaces.STATIC[name]()))


@pytest.mark.parametrize("release", listings.RELEASES)
def test_every_released_route_takes_its_methods(release, people):
    listings.fail_on(interfaces.losses(listings.read(release, "routes"), interfaces.routes(people["viewer"])))


def test_what_is_lost_or_newly_needed_is_named_and_what_is_added_is_not():
    released = {"probe": ["--env VALUE", "--yes", "needs --env"], "push": []}
    present = {"probe": ["--env VALUE", "--tier VALUE", "needs --tier"], "drill": ["needs --env"]}
    assert interfaces.losses(released, present) == ["push is gone", "probe has lost --yes", "probe newly needs --tier"]
