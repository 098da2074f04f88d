"""The page, the API and the command line, and what a crash or a restore does."""

import pytest
from django.test import Client

from clippyops.accounts import tokens
from probes.audit.models import Entry
from probes.environments.models import Application, Environment
from probes.watch.alerts import destinations
from probes.watch.alerts.models import Delivery, Destination, State
from tests.support.alerting import HOOK_SECRET, destination
from tests.support.site import wait_for

STORE = """
from probes.environments import lookup
from probes.watch.alerts import outbox
print(outbox.store(lookup.environment("dev"), "broken", {0!r}, {0!r}, [], "/", is_open=True))
"""


def test_an_admin_adds_tests_and_removes_a_destination(as_role, webhook):
    browser = as_role("admin")
    pages = [browser.post("/alerts/", {"name": "Team", "url": webhook.url}, follow=True).text]
    assert "Only these applications" not in pages[0]
    team = f"/alerts/destinations/{Destination.objects.get().pk}"
    webhook.status = 404
    pages.append(browser.post(f"{team}/test/", follow=True).text)
    assert "The test to Team failed. It did not accept the message, and answered with status 404." in pages[1]
    pages.append(browser.get(f"{team}/").text)
    assert "Not delivered to Team." in browser.post(f"{team}/remove/", follow=True).text
    assert browser.post(f"{team}/remove/").status_code == 404
    assert HOOK_SECRET not in str([pages, list(Entry.objects.values())])


def test_a_refused_form_keeps_all_but_the_url(as_role):
    destination(name="Team")
    sales = Application.objects.create(name="Sales")
    Environment.objects.filter(slug="prod").update(application=sales)
    typed = {"name": "team", "url": f"json://127.0.0.1/{HOOK_SECRET}", "applications": sales.pk}
    page = as_role("admin").post("/alerts/", typed).text
    assert "already a destination of that name" in page
    assert 'value="team"' in page
    assert " checked>" in page
    assert HOOK_SECRET not in page


def test_a_new_url_leaves_the_applications_alone_even_one_that_is_empty(as_role, admin):
    team, emptied = destination(), Application.objects.create(name="Sales")
    destinations.change(admin, team, [emptied])
    browser, address = as_role("admin"), f"/alerts/destinations/{team.pk}/"
    assert "checked> Sales" in browser.get(address).text
    as_shown = {"shown": emptied.pk, "applications": emptied.pk}
    for ticks in (as_shown, {}):  # the second is a tab from when it was for all
        assert browser.post(address, {"url": "json://127.0.0.1:9/new", **ticks}).status_code == 302
        assert destinations.scope_of(Destination.objects.get()) == "Sales"
    browser.post(address, {"shown": emptied.pk})
    assert Destination.objects.get().all_applications


def test_everyone_sees_why_a_delivery_fails_and_an_admin_can_skip_it(as_role, store, admin, people):
    team = destination()
    store("<b>broken</b>")
    Delivery.objects.update(tries=3, url_set_at=team.set_at, failure="The connection was refused.")
    page = as_role("viewer").get("/alerts/").text
    assert "The connection was refused." in page
    assert "Next try" in page
    assert "1 stuck alert" in page
    assert "<b>broken" not in page
    bearer = {"Authorization": f"Bearer {tokens.create(admin, people['viewer'], 't', 1, None, secrets_too=False)}"}
    (alert,) = Client().get("/api/v1/alerts", headers=bearer).json()["items"]
    assert alert["deliveries"][0]["failure"] == "The connection was refused."

    skip = f"/alerts/destinations/{team.pk}/skip/{Delivery.objects.get().pk}/"
    as_role("admin").post(skip)
    assert Delivery.objects.get().state == State.GIVEN_UP
    assert as_role("admin").post(skip).status_code == 409


@pytest.mark.real_children
def test_an_alert_on_its_way_outlives_a_killed_server(site, webhook):
    assert HOOK_SECRET not in site.run("alert", "add", "team", webhook.url, status=1).stderr
    site.run("alert", "add", "team", "-", "--app", "my chatbot", stdin=f"URL='{webhook.url}'\r\n")
    site.python(STORE.format("broken"))
    webhook.status = 503
    webhook.answering.clear()
    site.serve()
    wait_for(lambda: webhook.requests)
    site.process.kill()
    site.process.wait()
    webhook.answering.set()

    site.serve()
    wait_for(lambda: "status 503. Next try: " in site.run("alert", "list").stdout)
    webhook.status = 200
    assert site.run("alert", "test", "TEAM").stdout == "team accepted the test.\n"
    wait_for(lambda: "broken" in webhook.titles)
    assert webhook.received[webhook.titles.index("broken")]["message"] == f"{site.url}/"
    assert HOOK_SECRET not in site.log.read_text()


def test_a_restore_sends_nothing_again_and_brings_no_destination_back(embedded, tmp_path):
    for name in ("kept", "removed"):
        embedded.run("alert", "add", name, "-", stdin="json://127.0.0.1:9/")
    embedded.python(STORE.format("before"))
    embedded.run("backup", str(tmp_path / "backup"))
    deliveries = "from probes.watch.alerts.models import Alert, Delivery\n"
    since = "Delivery.objects.update(state='delivered'); Alert.objects.update(is_open=False)"
    embedded.python(deliveries + since + STORE.format("after"))
    embedded.run("alert", "remove", "removed")
    embedded.run("restore", str(tmp_path / "backup"), "--yes")

    listed = (
        "for row in Delivery.objects.all(): print(row.destination_name, row.alert.title, row.alert.is_open, row.state)"
    )
    assert sorted(embedded.python(deliveries + listed).splitlines()) == [
        "kept after True waiting",
        "kept before False delivered",
        "removed after True given_up",
        "removed before False delivered",
    ]
    assert "removed" not in embedded.run("alert", "list").stdout
    assert embedded.python(STORE.format("after")) == "False"


def test_several_workers_send_each_alert_once_and_in_order(site, webhook):
    site.env["CLIPPYOPS_WORKERS"] = "2"
    site.run("alert", "add", "team", "-", stdin=webhook.url)
    site.python("".join(STORE.format(title) for title in "abc"))
    site.serve()
    wait_for(lambda: "c" in webhook.titles)
    assert webhook.titles == ["a", "b", "c"]
