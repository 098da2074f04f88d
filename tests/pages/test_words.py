import re

import pytest
from django import forms
from django.template.loader import render_to_string
from django.utils.html import strip_tags

from probes.core.diagnosis.verdict import Outcome
from probes.core.turn.labels import OUTCOME_LABELS, outcome_label
from tests.support.runs import probe, validate

COINED = re.compile(r"\b(door|ladder|rung|episode|hop|curl check|or else|rests on)\b", re.IGNORECASE)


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
    assert ">Token issued</span>" in client.get("/history/").text


def test_no_page_uses_a_coined_word(dev, admin, as_role):
    failed = probe(admin, "dev", "/fault 502")
    validate(admin, "dev")
    paths = [f"/environments/dev/{rest}" for rest in ("", "import/", "export/")]
    for path in (*paths, f"/probes/{failed['id']}/", "/api/v1/docs"):
        assert not COINED.findall(strip_tags(as_role("admin").get(path).text)), path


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
