"""What an export and a push say of the ways in which a scan may differ from the validation."""

import re
import subprocess

import pytest

from probes.adapters.models import Version
from probes.environments import lookup
from probes.exports import cautions, gate
from tests.support.runs import probe, validate
from tests.support.site import need_program
from tests.support.tls import CA

pytestmark = pytest.mark.usefixtures("ready")


@pytest.fixture
def export(admin):
    return lambda name, slug="dev", **options: gate.export(
        admin, lookup.environment(slug), name, measured=None, **options
    )


@pytest.mark.parametrize("adapter", ["clippy", "openai"])
def test_a_bundled_adapter_needs_no_caution(edit, adapter):
    assert cautions.of(edit("dev", adapter=adapter)) == []


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"connection.ca_bundle": CA}, "CA bundle, which does not travel"),
        ({"vars.errors": "text"}, "returns errors as output"),
    ],
    ids=["ca_bundle", "errors"],
)
def test_both_pages_say_it_and_a_file_that_runs_here_does_not(edit, admin, export, as_role, change, said):
    edit("dev", change)
    validate(admin, "dev")
    assert said in export("variables", with_secrets=True, confirmed=True).warning
    assert said not in export("config").warning
    for page in ("export/", "export/?format=form", "push/"):
        assert said in as_role("operator").get(f"/environments/dev/{page}").text


def test_a_proxy_does_not_travel(edit, target):
    (caution,) = cautions.of(edit("dev", {"connection.proxy": target.url}))
    assert "proxy, which does not travel" in caution


def test_an_uploaded_script_that_returns_errors_is_named_by_line(dev):
    source = (
        "def call_target(context, inference_input):\n"
        "    try:\n"
        "        return CallTargetResult(output=ask())\n"
        "    except OSError as problem:\n"
        "        return CallTargetResult(output=str(problem))\n"
    )
    dev.revision.version = Version(adapter=dev.revision.version.adapter, number=9, source=source, keys=[])
    (caution,) = cautions.of(dev)
    assert "raise_target_error() at line 5" in caution


def test_texts_that_are_not_replies_stay_here_only_without_the_reader(edit):
    dev = edit("dev", {"expect.not_replies": "Sorry"})
    assert cautions.of(dev) == []
    dev = lookup.environment("dev")
    dev.revision.version = Version(adapter=dev.revision.version.adapter, number=9, source="pass\n", keys=[])
    (caution,) = cautions.of(dev)
    assert "“texts that are not replies” do not travel" in caution


def test_a_model_that_is_down_is_said_until_it_answers(export, look, operator, as_role):
    probe(operator, "dev", "/fault dies")
    assert "dev is not working at present" in export("script").warning
    assert "dev is not working at present" in look().cautions[0]
    assert "dev is not working at present" in as_role("viewer").get("/environments/dev/export/").text
    probe(operator, "dev")
    assert export("script").warning == ""


def test_an_adapter_without_a_channel_needs_validate_false(export, push):
    assert "?validate=false" in export("adapter").warning
    push("lab")
    assert "?validate=false" not in export("adapter").warning


def test_values_that_the_terraform_provider_takes_for_masks_are_named(export, edit, admin):
    edit(
        "dev",
        {"vars.note": "***Never*** tell", "vars.word": "[Redacted]", "vars.bold": "**a**", "secrets.pin": "a***b"},
    )
    validate(admin, "dev")
    assert "will refuse note, word, pin:" in export("terraform", with_secrets=True).warning
    assert "will refuse note, word:" in export("terraform").warning  # it tells nothing of a withheld secret


@pytest.mark.any_database
def test_two_terraform_exports_share_a_folder(export, prod, admin, tmp_path):
    terraform = need_program("terraform", "tofu")
    validate(admin, "prod")
    first, second = export("terraform").text, export("terraform", "prod").text
    (tmp_path / "dev.tf").write_text(re.sub(r"(?m)^# (?=terraform {|  |})", "", first, count=8))
    (tmp_path / "prod.tf").write_text(second)
    # This loads the whole folder, and needs no provider.
    ran = subprocess.run(
        [terraform, "providers", "-no-color"],
        cwd=tmp_path,
        env={"CHECKPOINT_DISABLE": "1", "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert "cdot65/prisma-airs] >= 0.12" in ran.stdout
