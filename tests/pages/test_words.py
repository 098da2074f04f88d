import re

import click
import pytest
from django import forms
from django.template.loader import render_to_string
from django.utils.html import strip_tags

from clippyops import cli
from probes.core.diagnosis.catalogue import CAUSES
from probes.core.diagnosis.verdict import Outcome
from probes.core.turn import validation
from probes.core.turn.result import OUTCOME_LABELS, outcome_label
from tests.support.runs import probe, validate

COINED = re.compile(
    r"\b(door|ladder|rung|episode|hop|curl check|or else|rests on|in order:|only the adapter can read"
    r"|true (answer|reply)|come out true|mends?|on our side|failed check:)(?!\w)",
    re.IGNORECASE,
)


def test_every_outcome_has_a_label():
    assert set(Outcome) <= set(OUTCOME_LABELS)


def test_text_before_a_filter_reads_as_cut_off_by_one():
    assert outcome_label("partial", "content_filtered") == "Cut off by a filter"


@pytest.mark.parametrize(("prompt", "label"), [("hi", "Replied"), ("/fault cut", "Cut off"), ("/fault 404", "Failed")])
def test_each_page_shows_the_label(dev, engineer, as_role, prompt, label):
    result, client = probe(engineer, "dev", prompt), as_role("viewer")
    for path in ("/", "/history/", f"/probes/{result['id']}/", f"/conversations/{result['conversation']}/"):
        assert f">{label}</span>" in client.get(path).text, path


def test_a_filter_shows_labels_and_sends_released_names(as_role):
    assert '<option value="no_content">No reply text</option>' in as_role("viewer").get("/history/").text


def test_a_credentials_test_is_not_said_to_have_replied(dev, as_role):
    client = as_role("engineer")
    client.post("/environments/dev/credentials/")
    assert ">Test passed</span>" in client.get("/history/").text


def test_no_page_uses_a_coined_word(dev, admin, as_role):
    failed = probe(admin, "dev", "/fault 502")
    validate(admin, "dev")
    paths = [f"/environments/dev/{rest}" for rest in ("", "import/", "export/")]
    paths += ["/environments/dev/readiness/", "/environments/dev/rehearse/", "/scans/", "/history/", "/alerts/"]
    paths += ["/troubleshooting/", "/adapters/", "/connect/", "/account/", "/users/"]
    for path in (*paths, f"/probes/{failed['id']}/", "/api/v1/docs"):
        assert not COINED.findall(strip_tags(as_role("admin").get(path).text)), path


def help_texts(command):
    context = click.Context(command)
    yield command.get_help(context)
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from help_texts(command.get_command(context, name))


def test_no_commands_help_uses_a_coined_word():
    texts = list(help_texts(cli.main))
    assert len(texts) > 30
    assert not COINED.findall(" ".join(" ".join(texts).split()))


def test_no_cause_uses_a_coined_word():
    assert not COINED.findall(" ".join(f"{cause.summary} {cause.fix}" for cause in CAUSES.values()))


def test_every_check_has_a_sentence_for_its_failure():
    assert set(validation.FAILURES) == set(validation.TITLES)


def test_history_unfolds_a_filter_that_is_in_use(as_role):
    def is_unfolded(query):
        return bool(
            re.search(r"<details open>\s*<summary>More filters", as_role("viewer").get(f"/history/?{query}").text)
        )

    assert not is_unfolded("status=502&cause=rate_limited")
    assert is_unfolded("outcome=ok")


def test_only_an_environment_on_clippy_hears_of_clippy(dev, edit, as_role):
    def mentions():
        return re.findall(r"(?i)clippy(?!ops| v\d)", as_role("admin").get("/environments/dev/").text)

    assert mentions()
    edit("dev", adapter="openai")
    assert not mentions()


def test_a_checkbox_group_renders_as_checkboxes():
    class Choices(forms.Form):
        tiers = forms.MultipleChoiceField(choices=[("a", "a"), ("b", "b")], widget=forms.CheckboxSelectMultiple)

    assert render_to_string("parts/field.html", {"field": Choices()["tiers"]}).count('type="checkbox"') == 2
