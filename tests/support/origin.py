"""The process behind `forks`: at its first request it does one program's imports, and then it forks for each."""

import atexit
import builtins
import contextlib
import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import socket
import subprocess
import sys
import threading
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[2]
_SETTINGS = ("clippyops.settings", "tests.support.site_settings")
# What Django and the product import only once they need it. Nothing here may read a setting as it is imported.
_LIBRARIES = [
    "allauth.account.middleware",
    "cryptography.hazmat.backends.openssl",
    "django.contrib.auth.middleware",
    "django.contrib.auth.password_validation",
    "django.contrib.messages.storage.fallback",
    "django.contrib.sessions.backends.db",
    "django.core.cache.backends.db",
    "django.core.management.commands.makemigrations",
    "django.core.management.commands.migrate",
    "django.core.management.commands.shell",
    "django.db.backends.postgresql.base",
    "django.db.backends.sqlite3.base",
    "gunicorn.glogging",
    "gunicorn.workers.gthread",
    "httpcore",
    "pygments.lexers.python",
    "whitenoise.middleware",
]
_need_django = {"ninja"}  # and each of the product's modules that turns out to
_load_errors = []


def load_runner():
    from probes.core.sandbox.launcher import HIDDEN_MODULES

    sys.modules.update(dict.fromkeys(HIDDEN_MODULES))
    from probes.core.sandbox.runner import Runner  # noqa: F401


def load_alert():
    import apprise

    from probes.watch.alerts.child import main  # noqa: F401

    apprise.Apprise.instantiate("json://127.0.0.1:9")  # reads every service's module, and connects to nothing


def load_command():
    """Set Django up as far as no setting matters, and then forget the settings, so that each fork reads its own."""
    import django
    from django.conf import empty, settings
    from django.db import connections

    sys.path.append(str(ROOT))
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    _refuse_early_imports()
    for name in _product_modules():
        try:
            importlib.import_module(name)
        except Exception:  # a module that is broken fails again below
            _need_django.add(name)

    os.environ["DJANGO_SETTINGS_MODULE"] = _SETTINGS[-1]
    django.setup()
    for name in [*sorted(_need_django), *_LIBRARIES]:
        importlib.import_module(name)
    _fill_djangos_caches()
    _fill_the_products_caches()

    del connections["default"], connections.settings
    connections._settings = None
    settings._wrapped = empty
    for name in _SETTINGS:
        del sys.modules[name]


def _product_modules():
    """All but those that do their work as they are imported, and those of the process that sends an alert."""
    left_out = (*_SETTINGS, "clippyops.__main__", "clippyops.wsgi")
    for path in sorted([*ROOT.glob("clippyops/**/*.py"), *ROOT.glob("probes/**/*.py")]):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        if name not in left_out:
            yield name


def _fill_djangos_caches():
    from django.core import checks
    from django.db.migrations.loader import MigrationLoader
    from django.template.loader import get_template
    from django.urls import get_resolver

    MigrationLoader(None)
    checks.run_checks(tags=[checks.Tags.models, checks.Tags.urls])
    get_resolver().reverse_dict  # noqa: B018
    for path in ROOT.glob("templates/**/*.html"):
        if path.name != "handout.html":  # it has an engine of its own
            get_template(str(path.relative_to(ROOT / "templates")))


def _fill_the_products_caches():
    """Every command assembles the bundled scripts, and most probes run the default one."""
    from probes.core.sandbox import launcher
    from probes.core.scripts import script
    from probes.core.targets import bundled

    sources = {name: bundled.load(name).source for name in bundled.KEYS}
    script.outline(sources[bundled.DEFAULT])
    launcher._compiled(sources[bundled.DEFAULT])


def _refuse_early_imports():
    """A real command that imports a model before it has set Django up fails, so a fork must too."""
    from django.conf import settings

    usual = builtins.__import__

    def checked(name, globals=None, locals=None, fromlist=(), level=0):
        if settings.configured:
            builtins.__import__ = usual
        elif early := _need_django.intersection([name, *(f"{name}.{part}" for part in fromlist or ())]):
            raise ImportError(f"{early.pop()} is imported before Django is set up")
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = checked


def _run(arguments):
    if _load_errors:
        raise _load_errors[0]
    match arguments[1:]:
        case ["-I", "-c", code, *rest]:
            sys.argv = ["-c", *rest]
            exec(code, {"__name__": "__main__"})
        case ["-m", module, *rest]:
            sys.argv = [module, *rest]
            sys.modules.pop(module, None)
            runpy.run_module(module, run_name="__main__")
        case _:
            from clippyops.cli import main
            from tests.support.forks import ChildOfCommand

            sys.argv, subprocess.Popen = arguments, ChildOfCommand
            _refuse_early_imports()
            main(prog_name="clippyops")


def _become_program(descriptors, *, numbers, arguments, env, cwd):
    out_of_the_way = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, max(numbers) + 1) for descriptor in descriptors]
    for descriptor in descriptors:
        os.close(descriptor)
    for number, descriptor in zip(numbers, out_of_the_way, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    status = 0
    try:
        _run(arguments)
    except SystemExit as leaving:
        status = leaving.code or 0
        if not isinstance(status, int):
            print(status, file=sys.stderr)
            status = 1
    except BaseException:
        traceback.print_exc()
        status = 1
    _exit_quickly(status)


def _exit_quickly(status):
    """Do what Python does at its end, except for taking each module apart, which would copy all of a fork's memory."""
    try:
        threading._shutdown()
        atexit._run_exitfuncs()
        if "django.db" in sys.modules and sys.modules["django.conf"].settings.configured:
            sys.modules["django.db"].connections.close_all()
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(status)


def _attend(channel):
    """Run one program, and report its pid and then its exit status."""
    descriptors = socket.recv_fds(channel, 1, 16)[1]
    with channel.makefile() as lines:
        order = json.loads(lines.readline())
    if not (pid := os.fork()):
        channel.close()
        _become_program(descriptors, **order)
    for descriptor in descriptors:
        os.close(descriptor)
    with contextlib.suppress(ConnectionError):  # whoever asked may have been killed
        channel.sendall(b"%d\n" % pid)
        channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def serve(load, listener):
    """Serve until standard input closes, which it does however the test run ends."""
    gc.set_threshold(100_000)  # a program makes objects by the thousand as it starts, and hardly any garbage
    sys.modules["httpx._main"] = None  # httpx's command line tool, which is slow to import
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if load:
            try:
                load()
            except Exception as error:  # each fork tells it, where its test can see it
                _load_errors.append(error)
            load = None
            gc.freeze()
        with listener.accept()[0] as channel:
            if not os.fork():
                listener.close()
                _attend(channel)
        _reap()
    _reap()
    os._exit(0)


def _reap():
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    loads = {"command": load_command, "runner": load_runner, "alert": load_alert}
    serve(loads[sys.argv[1]], socket.socket(fileno=int(sys.argv[2])))
