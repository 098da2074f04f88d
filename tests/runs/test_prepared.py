from datetime import timedelta

from django.utils import timezone

from probes.db import prepared
from probes.environments.models import Environment, Revision
from probes.runs.models import Tally


@prepared.Select
def revisions(slug, before):
    found = Revision.objects.filter(created_at__lt=before, tier="dev", environment__slug=slug)
    return found.select_related("environment")


def test_a_select_takes_each_calls_arguments(dev):
    now = timezone.now()
    assert revisions("dev", now) == list(Revision.objects.filter(environment__slug="dev"))
    assert revisions("dev", now) != []
    assert revisions("other' OR '1'='1", now) == []
    assert revisions("dev", now - timedelta(days=3650)) == []


def test_a_select_sees_a_change_at_once_in_one_query(dev, django_assert_num_queries):
    assert revisions("dev", timezone.now())[0].environment.enabled is True
    Environment.objects.update(enabled=False)
    with django_assert_num_queries(1):
        assert revisions("dev", timezone.now())[0].environment.enabled is False


def test_an_upsert_inserts_then_adds_or_overwrites(dev):
    def store(outcome, count, **how):
        row = Tally(day=timezone.now().date(), environment=Environment.objects.first(), outcome=outcome, count=count)
        prepared.upsert(row, ("day", "environment", "outcome", "cause"), **how)
        return dict(Tally.objects.values_list("outcome", "count"))

    assert store("ok", 2, adding="count") == {"ok": 2}
    assert store("ok", 3, adding="count") == {"ok": 5}
    assert store("error", 1) == {"ok": 5, "error": 1}
    assert store("ok", 4) == {"ok": 4, "error": 1}
