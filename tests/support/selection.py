"""Which tests a run includes, and in what order."""

import pytest

_USE_THE_SUITES_DATABASE = {"db", "transactional_db", "site"}


def pytest_addoption(parser):
    parser.addoption("--database-only", action="store_true", help="run only the tests that use the suite's database")


def uses_the_database(test):
    if test.get_closest_marker("any_database"):
        return False
    return bool(_USE_THE_SUITES_DATABASE.intersection(test.fixturenames) or test.get_closest_marker("django_db"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--database-only"):
        config.hook.pytest_deselected(items=[test for test in items if not uses_the_database(test)])
        items[:] = filter(uses_the_database, items)

    # Each worker begins with an equal slice of the list. A test that mostly waits goes to the head of one,
    # where its wait overlaps with the others' work.
    workers = getattr(config, "workerinput", {}).get("workercount", 1)
    waiting = [test for test in items if test.get_closest_marker("waits")]
    others = [test for test in items if test not in waiting]
    for number, test in enumerate(waiting):
        others.insert(min(number, workers - 1) * (len(items) // workers), test)
    items[:] = others
