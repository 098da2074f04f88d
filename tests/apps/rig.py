"""Installing and running the real chat apps. Each has a folder in `real/`, with a `spec.py` that describes it.

python -m tests.apps.rig [NAME...]    installs them, into APPS_HOME or ~/.cache/clippyops-apps
"""

import contextlib
import importlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.apps import model
from tests.support.ports import free_port

REAL = Path(__file__).with_name("real")
_START_SECONDS = 240


APPS = {
    it.parent.name: importlib.import_module(f"tests.apps.real.{it.parent.name}.spec").APP
    for it in sorted(REAL.glob("*/spec.py"))
}


def filled(text, **values):
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def install(app):
    package_file = REAL / app.name / "package.json"
    stamp, wanted = (
        app.home / "installed",
        package_file.read_text() if app.npm else app.packages + app.without_dependencies,
    )
    if stamp.exists() and stamp.read_text() == wanted:
        return
    app.home.mkdir(parents=True, exist_ok=True)
    if app.npm:
        shutil.copy(package_file, app.home)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit"], cwd=app.home, check=True)
    else:
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, app.home], check=True)
        for packages in (
            app.packages.split(),
            app.without_dependencies and ["--no-deps", *app.without_dependencies.split()],
        ):
            if packages:
                subprocess.run([*uv, "pip", "install", "--python", app.home, *packages], check=True)
    stamp.write_text(wanted)


@contextlib.contextmanager
def running(app, folder):
    """Yield the app's address. Its log is `folder`/log."""
    shutil.copytree(REAL / app.name, folder, dirs_exist_ok=True)
    stub, port = model.server(), free_port()
    values = {"port": port, "url": f"http://127.0.0.1:{port}", "model_url": f"{stub.url}/v1"}
    values |= {"bin": app.home / "bin", "home": app.home}
    settings = {"PATH": os.environ["PATH"], "HOME": str(folder), "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
    settings |= {"OPENAI_BASE_URL": values["model_url"], "OPENAI_API_KEY": model.KEY}
    settings |= {name: filled(value, **values) for name, value in app.settings.items()}
    stub.start()
    with open(folder / "log", "w") as log:
        command = ["sh", "-c", filled(app.command, **values)]
        process = subprocess.Popen(command, cwd=folder, env=settings, stdout=log, stderr=log, start_new_session=True)
    try:
        _wait_for(values["url"] + app.ready_path, process, folder / "log")
        yield values["url"]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        stub.stop()


def _wait_for(url, process, log):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if httpx.get(url, trust_env=False, verify=False, timeout=30).status_code < 500:
                return
        time.sleep(0.3)
    raise AssertionError(f"The app did not start:\n{log.read_text()[-3000:]}")


if __name__ == "__main__":
    for name in sys.argv[1:] or APPS:
        install(APPS[name])
