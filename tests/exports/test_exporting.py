import json

import pytest

from probes.audit.models import Entry
from probes.core.errors import Conflict, Denied, Refused
from probes.environments import changes
from probes.exports import gate
from probes.exports.formats import FORMATS
from tests.support.runs import probe, validate
from tests.support.target import SECRET


def test_every_key_is_exported_and_secrets_are_null(dev, operator, target):
    validate(operator, "dev")
    document = gate.export(operator, dev, "variables", measured=None)
    defaults = {"scope": "clippy-api", "audience": "", "auth_method": "post", "errors": "signal"}
    defaults |= {"cut_reply": "signal", "quiet_tools": "", "not_replies": "", "token_counts": "expected"}
    assert json.loads(document.text) == [
        *({"key": key, "value": value, "type": "VAR"} for key, value in (target.vars | defaults).items()),
        *({"key": key, "value": None, "type": "SECRET"} for key in target.secrets),
    ]
    assert "old values" in document.warning
    assert (dev.exports.get().user, dev.exports.get().validation) == ("operator", document.validation)


def test_secrets_need_their_own_permission_and_are_audited(dev, operator, admin):
    validate(operator, "dev")
    with pytest.raises(Denied, match="export secrets"):
        gate.export(operator, dev, "variables", with_secrets=True, measured=None)
    assert (
        json.loads(gate.export(admin, dev, "variables", with_secrets=True, measured=None).text)[-1]["value"] == SECRET
    )
    assert [it.action for it in Entry.objects.order_by("-id")[:2]] == ["exported_with_secrets", "denied"]


@pytest.mark.parametrize("name", FORMATS)
def test_the_gate_holds_for_every_format(dev, operator, edit, name):
    def refused(reason, environment=dev):
        for way in (gate.export, gate.preview):
            with pytest.raises(Refused, match=reason):
                way(operator, environment, name, measured=None)

    refused("has not been validated")
    validate(operator, "dev")
    changes.switch(operator, dev, on=False)
    refused("switched it off")
    changes.switch(operator, dev, on=True)
    probe(operator, "dev", "/fault 401")
    refused(r"failed with token_valid_but_rejected")
    refused("Revision 3 has not been validated", edit("dev", {"vars.audience": "x"}))
    assert not dev.exports.exists()


def test_an_export_is_of_the_revision_that_was_shown(dev, operator, edit, as_role):
    validate(operator, "dev")
    gate.export(operator, dev, "variables", measured=None)
    changed = edit("dev", {"vars.audience": "stack-clippy"})
    validate(operator, "dev")
    with pytest.raises(Conflict):
        gate.export(operator, changed, "variables", revision=2, measured=None)
    assert "changed since" in as_role("viewer").get("/").text
