"""Which addresses ClippyOps may connect to."""

from collections.abc import Sequence
from ipaddress import IPv6Address, ip_address, ip_network

from probes.core.errors import Invalid

# Clouds' metadata services that sit outside the link-local ranges: AWS over IPv6, and Alibaba.
_METADATA = frozenset({ip_address("fd00:ec2::254"), ip_address("100.100.100.200")})
_NAT64 = ip_network("64:ff9b::/96")


def parse_allowlist(text: str) -> list[str]:
    try:
        return [str(ip_network(network, strict=False)) for network in text.replace(",", " ").split()]
    except ValueError as error:
        raise Invalid(f"CLIPPYOPS_ALLOWED_NETWORKS takes networks such as 10.0.0.0/8: {error}.") from None


def refusal(address: str, allowlist: Sequence[str] = ()) -> str:
    """Return why the IP `address` is refused, or nothing if it is allowed."""
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        ip = ip_address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip
    if ip.is_link_local or ip in _METADATA:
        return f"{ip} is a link-local or cloud metadata address, which probes never connect to"
    if allowlist and not any(ip in ip_network(network) for network in allowlist):
        return f"{ip} is outside CLIPPYOPS_ALLOWED_NETWORKS"
    return ""
