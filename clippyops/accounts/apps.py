from importlib import import_module

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "clippyops.accounts"

    def ready(self) -> None:
        import_module("clippyops.accounts.signin")
        import_module("clippyops.server.checks")
