"""The product's settings, on a throw-away data folder. TEST_DATABASE_URL runs the suite on PostgreSQL."""

import atexit
import gc
import os
import shutil
import sys
import tempfile

# Docker's Python images set this, and each process that the tests start would then compile the product again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(50_000)  # or collecting takes a good part of the time that importing does

_folder = tempfile.mkdtemp(prefix="clippyops-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ.setdefault("TEST_SHARED_DIR", _folder)  # the workers inherit it from the process that starts them
for _name in [name for name in os.environ if name.startswith(("CLIPPYOPS_", "PANW_", "DATABASE_URL"))]:
    del os.environ[_name]
os.environ["CLIPPYOPS_DATA_DIR"] = _folder
os.environ["CLIPPYOPS_SECRET_KEY"] = "a-session-key-for-the-tests-0123456789-abcdefghijklmnopqrstuvwxyz"
os.environ["CLIPPYOPS_ENCRYPTION_KEYS"] = "an-encryption-key-for-the-tests-0123456789"
os.environ["CLIPPYOPS_LOG_FORMAT"] = "text"
for _name in ("TOKEN", "ADAPTERS", "CHANNELS", "SCANS"):  # no test can reach the real platform
    os.environ[f"CLIPPYOPS_PLATFORM_{_name}_URL"] = "http://127.0.0.1:9"
os.environ["DATABASE_URL"] = os.environ.get("TEST_DATABASE_URL", "")

from tests.support.site_settings import *  # noqa: E402, F403
from tests.support.site_settings import DATABASES, EMBEDDED  # noqa: E402

if EMBEDDED:  # a file, as in production: an in-memory database locks differently
    DATABASES["default"]["TEST"] = {"NAME": os.path.join(_folder, "test.sqlite3")}
