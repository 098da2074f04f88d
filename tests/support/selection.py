"""Which tests a run includes, and in what order."""

import pytest

_USE_THE_SUITES_DATABASE = {"db", "transactional_db", "site"}
_START_PROGRAMS = {"site", "embedded", "postgres", "page"}


def pytest_addoption(parser):
    parser.addoption("--app", action="append", help="run tests/apps for this app alone")
    parser.addoption("--real-apps", action="store_true", help="run tests/apps on the real apps, and record them")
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

    if apps := config.getoption("--app"):
        items[:] = [
            test for test in items if getattr(test, "callspec", None) and test.callspec.params.get("app") in apps
        ]

    if workers := getattr(config, "workerinput", {}).get("workercount"):
        items[:] = _longest_first(items, workers)


def _longest_first(tests, workers):
    """Each worker begins with an equal slice of the list, and takes from the end of another's when it has finished.

    So the long tests are dealt out to the heads of the slices, and the run ends on short ones that share out evenly.
    """
    waiting, long, short = [], [], []
    for test in tests:
        if test.get_closest_marker("waits"):
            waiting.append(test)
        elif _START_PROGRAMS.intersection(test.fixturenames):
            long.append(test)
        else:
            short.append(test)
    ordered = []
    for number in range(workers):
        size = (len(tests) - len(ordered)) // (workers - number)
        head = (waiting + long)[number::workers]
        room = max(0, size - len(head))
        ordered += head + short[:room]
        del short[:room]
    return ordered + short
