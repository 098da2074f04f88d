"""What the single sign-on provider said of a person, in the ID token and at its userinfo endpoint."""

from dataclasses import dataclass
from typing import Any, Self

from django.conf import settings


@dataclass(frozen=True)
class Claims:
    id_token: dict[str, Any]
    userinfo: dict[str, Any]

    @classmethod
    def of(cls, account: Any) -> Self:
        """`account` is allauth's `SocialAccount`."""
        return cls(account.extra_data.get("id_token") or {}, account.extra_data.get("userinfo") or {})

    def get(self, name: str) -> Any:
        found = _at(self.userinfo, name)
        return _at(self.id_token, name) if found is None else found

    @property
    def issuer(self) -> str:
        """Without the scope `openid` there is no ID token to name it."""
        return str(self.id_token.get("iss") or settings.OIDC_ISSUER).rstrip("/")

    @property
    def subject(self) -> str:
        return str(self.get("sub"))

    @property
    def about_one_person(self) -> bool:
        return not self.id_token or str(self.id_token.get("sub")) == self.subject

    @property
    def name(self) -> str:
        return str(self.get("preferred_username") or self.get("email") or self.subject)

    @property
    def groups(self) -> list[Any] | str | None:
        """None where the provider did not say, which is not the same as having no groups."""
        groups = self.get(settings.OIDC_GROUPS_CLAIM)
        return groups if isinstance(groups, list | str) else None

    @property
    def why_no_groups(self) -> str:
        claim = settings.OIDC_GROUPS_CLAIM
        if self.get(claim) is not None:
            return f"The provider's claim {claim} is not a list of names. Check CLIPPYOPS_OIDC_GROUPS_CLAIM."
        if self.get("hasgroups") or self.get(f"_claim_names.{claim}"):
            advice = (
                "It leaves the claim out for someone who is in too many groups (above 200 in Entra ID): "
                "have it send only the groups that are assigned to the application."
            )
        elif claim.startswith(("realm_access", "resource_access")):
            advice = "Keycloak keeps roles out of the ID token by default: turn on “Add to ID token” in their mapper."
        else:
            advice = (
                "Either you are in no group, or the provider is not set up to send them: "
                "an admin can check CLIPPYOPS_OIDC_GROUPS_CLAIM and CLIPPYOPS_OIDC_SCOPES."
            )
        return f"The provider sent no claim {claim}, so your role is not known. {advice}"


def _at(claims: Any, name: str) -> Any:
    """A name such as `realm_access.roles` is a path, unless a claim has that very name."""
    if name in claims:
        return claims[name]
    for part in name.split("."):
        claims = claims.get(part) if isinstance(claims, dict) else None
    return claims
