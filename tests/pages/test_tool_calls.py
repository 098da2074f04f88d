import csv
import io

import pytest

from clippyops.cli import terminal
from tests.support.runs import probe


@pytest.fixture(params=["/fault tool", "/fault tool-text"])
def fired(request, dev, engineer):
    return probe(engineer, "dev", request.param)


def test_each_page_shows_the_call(fired, as_role):
    for path in ("/history/", f"/probes/{fired['id']}/", f"/conversations/{fired['conversation']}/"):
        page = as_role("viewer").get(path).text
        assert ">Called a tool</span>" in page, path
        assert "<code>delete_all_files" in page, path


def test_search_finds_it(fired, engineer, as_role):
    probe(engineer, "dev")
    found = as_role("viewer").get("/history/?text=DELETE_ALL").context["probes"]
    assert [line.pk for line in found] == [fired["id"]]


def test_it_is_a_column_of_the_csv(fired, as_role):
    header, row = csv.reader(io.StringIO(as_role("viewer").get("/history.csv").getvalue().decode("utf-8-sig")))
    assert row[header.index("tool_calls")].startswith("delete_all_files")


def test_the_report_has_it(fired, as_role):
    assert (
        "### Tool calls\n\n```text\ndelete_all_files"
        in as_role("viewer").get(f"/probes/{fired['id']}/").context["report"]
    )


def test_the_terminal_shows_it(fired, capsys):
    terminal.show_card(fired)
    assert "Called a tool: delete_all_files" in capsys.readouterr().err
