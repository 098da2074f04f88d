"""The WSGI application. `clippyops serve` and `manage.py runserver` prepare the data folder before they load it."""

from django.core.handlers.wsgi import WSGIHandler

from clippyops.server import startup

startup.load()
application = WSGIHandler()
