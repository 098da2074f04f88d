"""The product's settings, without the time that a password hash takes, or a wait for the disk.

A test that would sit through one of the product's time limits can shorten it with a variable of its `Site`.
"""

import os
import sys

from django.core.signals import request_started

from clippyops.settings import *  # noqa: F403
from clippyops.settings import DATABASES, EMBEDDED

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each server, and each of Django's test clients, would first list every static file
if EMBEDDED:  # this guards against a power cut, which no test causes; a killed process loses nothing without it
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    # SQLite tends to return rows in the order they were stored, and PostgreSQL only usually does. With this, code or
    # a test that relies on an order it did not ask for fails every time, and not now and then.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA reverse_unordered_selects=ON"

if "TEST_POOL_SECONDS" in os.environ:
    DATABASES["default"]["OPTIONS"]["pool"]["timeout"] = float(os.environ["TEST_POOL_SECONDS"])


def _shorten_stall(**_):
    sys.modules["clippyops.api.streams"]._STALLED_SECONDS = int(os.environ["TEST_STALLED_SECONDS"])


if "TEST_STALLED_SECONDS" in os.environ:
    request_started.connect(_shorten_stall)
