from datetime import timedelta

import pytest
from django.utils import timezone

from probes.audit.actors import SYSTEM
from probes.environments import keys, lookup
from probes.environments.models import Application
from probes.runs.history import upkeep
from probes.watch.alerts import destinations, outbox
from probes.watch.alerts.models import Alert, Delivery, Destination, State
from tests.support.alerting import BASE_URL, HOOK_SECRET, Webhook, deliver, destination
from tests.support.site import wait_for

pytestmark = pytest.mark.usefixtures("db")


def test_a_key_is_stored_once(store):
    destination()
    assert store("broken")
    assert not store("broken")
    assert Delivery.objects.count() == 1


def test_only_the_chosen_applications_are_delivered(store):
    team = destination()
    destinations.change(SYSTEM, team, [Application.objects.create(name="Sales")])
    store("broken")
    assert not outbox.is_wanted(lookup.environment("dev"))
    assert not Delivery.objects.exists()


def test_present_and_earlier_secrets_are_masked(store, edit):
    for value in ("the-first-secret-value", "the-second-secret-value"):
        edit("dev", {"secrets.client_secret": value})
    store("the-first-secret-value", "now the-second-secret-value")
    assert Alert.objects.get().title == "[redacted]"
    assert Alert.objects.get().lines == ["now [redacted]"]


def test_retention_keeps_what_waits_and_lets_no_key_fire_again(store, settings):
    destination()
    store("sent")
    Delivery.objects.update(state=State.DELIVERED)
    store("waiting")
    Alert.objects.update(at=timezone.now() - timedelta(days=9))
    settings.RETENTION_DAYS = 7
    upkeep.apply_retention()
    assert Alert.objects.get().title == "waiting"
    assert not store("sent")


def test_a_url_is_rotated_with_the_keys(settings):
    destination("json://127.0.0.1/secret")
    settings.ENCRYPTION_KEYS = ["n" * 40, *settings.ENCRYPTION_KEYS]
    list(keys.rotate(SYSTEM))
    settings.ENCRYPTION_KEYS = ["n" * 40]
    assert Destination.objects.get().unseal() == "json://127.0.0.1/secret"


def test_a_dead_destination_gets_everything_in_order_once_it_is_back(transactional_db, store, webhook, caplog):
    team, webhook.status = destination(webhook.url), 503
    store("first")
    store("second")
    deliver()
    stuck = Delivery.objects.first()
    assert "status 503" in stuck.failure
    assert stuck.next_try_at == stuck.tried_at + timedelta(seconds=5)
    assert HOOK_SECRET not in stuck.failure + caplog.text

    Delivery.objects.filter(pk=stuck.pk).update(next_try_at=timezone.now() + timedelta(hours=1))
    assert outbox.start_due(BASE_URL) == []

    webhook.status = 200
    destinations.try_again(SYSTEM, team)
    deliver()
    assert webhook.titles == ["first", "second"]
    assert webhook.received[0]["message"] == f"{BASE_URL}/troubleshooting/"
    assert outbox.start_due(BASE_URL) == []


def label():
    (status,) = destinations.statuses()
    return status.label


def test_ok_is_said_only_of_the_last_try_of_the_present_url(transactional_db, store, webhook):
    team = destination(webhook.url)
    store("first")
    deliver()
    assert label() == "ok"
    destinations.change(SYSTEM, team, None, webhook.url + "/other")
    assert label() == "not tried"
    webhook.status = 404
    store("second")
    deliver()
    assert destinations.needing_attention() == {"stuck": 1}
    destinations.skip(SYSTEM, team, Delivery.objects.last().pk)
    assert label() == "failing"
    assert not destinations.needing_attention()
    assert [delivery.result for delivery in Delivery.objects.all()] == ["done", "refused"]


def test_a_try_is_on_record_before_its_answer_and_counts_for_the_url_that_got_it(transactional_db, store, webhook):
    team = destination(webhook.url)
    store("broken")
    webhook.answering.clear()
    (thread,) = outbox.start_due(BASE_URL)
    wait_for(lambda: webhook.requests)
    assert Delivery.objects.get().result == "unknown"
    destinations.change(SYSTEM, team, None, webhook.url + "/other")
    webhook.answering.set()
    thread.join()
    assert Delivery.objects.get().result == "done"
    assert label() == "not tried"


def test_a_later_refusal_does_not_settle_a_try_without_an_answer(transactional_db, store, webhook):
    team = destination(webhook.url + "?rto=0.05")
    store("broken")
    webhook.answering.clear()
    deliver()
    webhook.status = 503
    destinations.change(SYSTEM, team, None, webhook.url)
    webhook.answering.set()
    deliver()
    delivery = Delivery.objects.get()
    assert (delivery.tries, delivery.result) == (2, "unknown")
    assert "503" in delivery.failure


def test_the_header_costs_one_query(store, django_assert_num_queries):
    with django_assert_num_queries(1):
        destinations.needing_attention()


def test_a_slow_destination_is_claimed_once_and_delays_no_other(transactional_db, store, webhook):
    with Webhook() as slow:
        slow.answering.clear()
        destination(slow.url, "a slow one")
        destination(webhook.url)
        store("broken")
        threads = outbox.start_due(BASE_URL)
        wait_for(lambda: webhook.received and slow.requests)
        assert outbox.start_due(BASE_URL) == []
        slow.answering.set()
        for thread in threads:
            thread.join()
    assert slow.titles == ["broken"]


def test_a_claim_that_has_lapsed_cannot_end_the_next_one():
    late = destination()
    assert late.claim(timedelta(0))
    assert Destination.objects.get().claim(timedelta(hours=1))
    assert not late.renew(timedelta(hours=1))
    late.release()
    assert not Destination.objects.get().claim(timedelta(hours=1))


def test_another_hosts_claim_is_taken_over_when_it_lapses(transactional_db, store, webhook):
    destination(webhook.url)
    store("broken")
    Destination.objects.update(process="1@elsewhere:1", claimed_until=timezone.now() + timedelta(hours=1))
    assert outbox.start_due(BASE_URL) == []
    Destination.objects.update(claimed_until=timezone.now())
    Alert.objects.update(at=timezone.now() - timedelta(hours=1))
    deliver()
    assert webhook.received[0]["message"].startswith("This alert is late")
