from django.apps import AppConfig
from django.db.models.signals import post_migrate


class EnvironmentsConfig(AppConfig):
    name = "probes.environments"

    def ready(self) -> None:
        post_migrate.connect(seed, sender=self)


def seed(**_: object) -> None:
    """Store the bundled adapters and, the first time, make dev, staging and prod."""
    from probes.adapters import versions
    from probes.environments import changes

    versions.sync_bundled()
    changes.create_first()
