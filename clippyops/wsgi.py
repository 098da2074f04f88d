"""The WSGI application. `clippyops serve` and `manage.py runserver` prepare the data folder before they load it."""

from django.core.handlers.wsgi import WSGIHandler

from clippyops.server import chunked, startup

startup.load()
application = chunked.with_length(WSGIHandler())
