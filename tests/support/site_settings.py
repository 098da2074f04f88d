"""The settings of the processes that a `Site` starts: the product's, without the second that a password hash takes."""

from clippyops.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
