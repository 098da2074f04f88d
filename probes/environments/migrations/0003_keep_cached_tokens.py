from datetime import timedelta

from django.apps.registry import Apps
from django.db import migrations


def keep_cached_tokens(apps: Apps, _: object) -> None:
    """A token outlives its place in the cache by a time that cannot be read without the keys."""
    IssuedToken = apps.get_model("environments", "IssuedToken")
    for cached in apps.get_model("environments", "CachedAuth").objects.exclude(ciphertext=""):
        IssuedToken.objects.create(
            environment_id=cached.revision.environment_id,
            revision_id=cached.revision_id,
            ciphertext=cached.ciphertext,
            expires_at=cached.expires_at + timedelta(days=1),
        )


class Migration(migrations.Migration):
    dependencies = [("environments", "0002_share_token_requests_and_keep_tokens")]

    operations = [migrations.RunPython(keep_cached_tokens, migrations.RunPython.noop)]
