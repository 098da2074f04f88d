from probes.runs.history import search
from probes.runs.models import Probe


def test_a_users_name_finds_the_probes_of_their_scan_only_tokens(dev):
    own = ["Ann", "Ann (token 000000000000)", "Ann (token ffffffffffff)"]
    for user in [*own, "Anna", "Anna (token 0123456789ab)", "anntoken5"]:
        Probe.objects.create(environment=dev, revision=dev.revision, user=user, outcome="ok")
    assert [probe.user for probe in search.Filter(user="ann").probes()] == own[::-1]
    assert [probe.user for probe in search.Filter(user=own[1]).probes()] == [own[1]]
