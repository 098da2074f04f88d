"""What expires is found, shown in Settings, and told once."""

import base64
import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone

from clippyops.accounts import tokens
from probes.audit.actors import SYSTEM
from probes.audit.models import Entry
from probes.core.errors import Denied
from probes.environments import changes, lookup
from probes.environments.models import Secret
from probes.watch.notices import rounds
from probes.watch.notices.models import Round
from tests.support import tls
from tests.support.runs import probe

PAGE, DATE = "/environments/dev/", "expires.secrets.client_secret"
TODAY = timezone.now().date()  # read once, so that midnight cannot fall between a date and its check


def jwt(**left):
    parts = [{"alg": "none"}, {"exp": int((timezone.now() + timedelta(**left)).timestamp())}]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts) + ".sig"


def in_days(days):
    return TODAY + timedelta(days=days)


def noted():
    return lookup.environment("dev").revision.stored_secrets["client_secret"].expires_on


@pytest.mark.parametrize("form", ["{}", "Bearer {}", "theme=dark; session={}; lang=en"])
def test_an_hours_token_is_told_once_in_its_last_quarter(edit, alerts, form):
    token = jwt(minutes=10)
    edit("dev", {"secrets.pasted": form.format(token)})
    assert alerts(rounds.alert_to_expiries) == []
    Secret.objects.update(set_at=timezone.now() - timedelta(minutes=50))
    (text,) = alerts(rounds.alert_to_expiries)
    assert "The token in secrets.pasted expires" in text
    assert token.split(".")[1] not in text
    assert alerts(rounds.alert_to_expiries) == []
    edit("dev", {"secrets.pasted": form.format(jwt(minutes=-1))})
    assert "expired" in alerts(rounds.alert_to_expiries)[0]


def test_a_client_certificate_is_told(edit, alerts, tmp_path):
    edit("dev", {"secrets.client_cert": tls.write_certificate(tmp_path / "far.pem").read_text()})
    edit("staging", {"secrets.client_cert": tls.write_certificate(tmp_path / "near.pem", days=3).read_text()})
    edit("prod", {"secrets.client_cert": "not a certificate"})
    (text,) = alerts(rounds.alert_to_expiries)
    assert text.startswith("staging: The certificate in secrets.client_cert expires")


def test_the_certificate_that_a_probe_saw_is_told_and_shown(edit, admin, alerts, as_role, tmp_path):
    with tls.secure_target(tmp_path, days=5) as target:
        edit("dev", target.settings | {"connection.ca_bundle": tls.CA})
        probe(admin, "dev")
    said = f"The certificate of {target.url.removeprefix('https://')} expires"
    (text,) = alerts(rounds.alert_to_expiries)
    assert said in text
    assert said in as_role("viewer").get(PAGE).text


def test_a_noted_date_is_told_only_when_near_and_switched_on(dev, admin, alerts):
    changes.note_expiry(admin, dev, "client_secret", in_days(16))
    assert alerts(rounds.alert_to_expiries) == []
    changes.note_expiry(admin, dev, "client_secret", in_days(13))
    changes.switch(admin, dev, on=False)
    assert alerts(rounds.alert_to_expiries) == []
    changes.switch(admin, dev, on=True)
    changes.archive(admin, dev, archived=True)
    assert alerts(rounds.alert_to_expiries) == []
    changes.archive(admin, dev, archived=False)
    assert len(alerts(rounds.alert_to_expiries)) == 1


def test_an_engineer_cannot_note_a_date_on_prod(prod, engineer):
    with pytest.raises(Denied):
        changes.note_expiry(engineer, prod, "client_secret", in_days(1))


def form_of(client):
    """The fields that a save needs, and the dates with their hidden twins, as the page has them."""
    revision = lookup.environment("dev").revision
    inputs = re.findall(r'name="((?:initial-)?expires\.[^"]+)"(?: value="([^"]*)")?', client.get(PAGE).text)
    return {"base": revision.number, "tier": "dev", "adapter": revision.version_id} | dict(inputs)


def test_the_form_notes_and_clears_a_date_without_a_revision(dev, as_role):
    client = as_role("engineer")
    stale = form_of(client)
    page = client.post(PAGE, stale | {DATE: in_days(3)}, follow=True).text
    assert "expires soon" in page
    assert "Nothing changed" not in page
    client.post(PAGE, stale)
    assert noted() == in_days(3)
    client.post(PAGE, form_of(client) | {DATE: ""})
    assert noted() is None
    assert lookup.environment("dev").revision == dev.revision
    assert Entry.objects.filter(action="environment.expiry_noted").count() == 2


def test_a_new_value_has_only_the_date_that_is_given_with_it(dev, as_role):
    client = as_role("engineer")
    client.post(PAGE, form_of(client) | {"secrets.client_secret": "the-second-value", DATE: in_days(30)})
    assert noted() == in_days(30)
    client.post(PAGE, form_of(client) | {"secrets.client_secret": "the-third-value"})
    assert noted() is None


def test_a_date_outlives_a_conflict(dev, edit, as_role):
    client = as_role("engineer")
    stale = form_of(client)
    edit("dev", {"vars.scope": "other"})
    page = client.post(PAGE, stale | {DATE: in_days(3)}).text
    assert f'name="{DATE}" value="{in_days(3)}"' in page
    assert f'name="initial-{DATE}" value="{in_days(3)}"' not in page


@pytest.mark.parametrize(
    ("field", "typed", "problem"),
    [
        (DATE, "soon", "year-month-day"),
        (DATE, "0027-01-01", "Use a year from"),
        ("expires.connection.proxy_password", "2030-01-01", "Enter the secret too"),
    ],
)
def test_a_bad_date_is_refused(dev, as_role, field, typed, problem):
    client = as_role("engineer")
    assert problem in client.post(PAGE, form_of(client) | {field: typed}).text


def test_a_round_is_done_once_for_each_interval(db):
    done = []
    job = rounds.Job("test", timedelta(hours=1), lambda since: done.append(rounds.run_if_due(job)))
    assert rounds.run_if_due(job)
    assert done == [False]
    Round.objects.update(due_at=timezone.now() - timedelta(days=3))
    assert rounds.run_if_due(job)
    assert not rounds.run_if_due(job)


def test_the_api_notes_and_clears_a_date(dev, people, client):
    token = tokens.create(SYSTEM, people["engineer"], "test", 1, None, secrets_too=False)

    def note(secret, day):
        body, headers = {"secret": secret, "expires_on": day}, {"Authorization": f"Bearer {token}"}
        return client.post(f"/api/v1{PAGE}expiries", body, content_type="application/json", headers=headers)

    (listed,) = note("client_secret", "2020-01-31").json()
    assert listed == {"source": "noted", "name": "secrets.client_secret", "at": "2020-01-31T00:00:00Z", "is_due": True}
    assert note("client_secret", None).json() == []
    assert note("mistyped", "2030-01-31").status_code == 404
