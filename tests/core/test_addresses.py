import pytest

from probes.core.errors import Invalid
from probes.core.sandbox.addresses import parse_allowlist, refusal


@pytest.mark.parametrize(
    "address", ["169.254.1.1", "fe80::1%eth0", "::ffff:169.254.1.1", "64:ff9b::a9fe:101", "fd00:ec2::254"]
)
def test_link_local_addresses_are_refused_whatever_the_allowlist(address):
    assert "link-local" in refusal(address, ["0.0.0.0/0", "::/0"])


@pytest.mark.parametrize("address", ["10.1.2.3", "127.0.0.1", "::1", "192.0.2.1"])
def test_private_and_public_addresses_are_allowed(address):
    assert refusal(address) == ""


def test_an_allowlist_narrows_the_rest():
    allowlist = parse_allowlist(" 10.0.0.5/8, ::1 ")
    assert [bool(refusal(it, allowlist)) for it in ("10.9.9.9", "::1", "192.0.2.1")] == [False, False, True]
    with pytest.raises(Invalid, match="ALLOWED_NETWORKS"):
        parse_allowlist("intranet")


def test_the_policy_judges_the_address_behind_a_name(turn, target):
    config = target.config(auth_url=target.vars["auth_url"].replace("127.0.0.1", "localhost"))
    assert turn(config, around={"allowlist": ["127.0.0.2/32"]}).result["diagnosis"]["cause"] == "destination_refused"
    assert target.requests == []
    assert turn(config, around={"allowlist": ["127.0.0.1/32"]}).result["outcome"] == "ok"
