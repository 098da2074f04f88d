"""Real destinations for alerts, on loopback: a webhook and a mail server."""

import asyncio
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP

from probes.watch.alerts import outbox
from probes.watch.alerts.models import Destination

BASE_URL = "https://clippyops.example"
HOOK_SECRET = "hook-secret-5f2c9a71"


class Webhook:
    """`received` holds the JSON of each request that it accepted, with `title`, `message` and `type`.

    Set `status` to refuse, `location` to redirect, and clear `answering` to keep senders waiting.
    """

    def __init__(self, host="127.0.0.1", tls=None):
        self.received, self.paths, self.requests = [], [], 0
        self.status, self.location = 200, ""
        self.answering = threading.Event()
        self.answering.set()
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                webhook.requests += 1
                webhook.paths.append(self.path)
                webhook.answering.wait()
                if webhook.status == 200:
                    webhook.received.append(json.loads(body))
                self.send_response(webhook.status)
                self.send_header("Location", webhook.location)
                self.end_headers()
                self.wfile.write(self.path.encode())  # as servers do in their error pages

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self._server.handle_error = lambda *_: None  # a sender that was killed
        self.address = f"{host}:{self._server.server_port}"
        self.url = f"{'jsons' if tls else 'json'}://{self.address}/{HOOK_SECRET}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    @property
    def titles(self):
        return [alert["title"] for alert in self.received]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()


class MailServer:
    """`received` holds each mail as an `EmailMessage`, and `recipients` whom they were for."""

    def __init__(self, tls=None):
        self.received, self.recipients, self._tls = [], [], tls
        self.answer = "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.answer.startswith("250"):
            self.recipients += envelope.rcpt_tos
            self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return self.answer

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        listening = self._loop.create_server(
            lambda: SMTP(self, hostname="localhost", loop=self._loop), "127.0.0.1", 0, ssl=self._tls
        )
        self._server = self._loop.run_until_complete(listening)
        self.port = port = self._server.sockets[0].getsockname()[1]
        self.url = f"mailto://127.0.0.1:{port}?from=clippyops@example.com&to=team@example.com"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.run_until_complete(_other_tasks())
        self._loop.close()


async def _other_tasks():
    """Wait for each connection's task. One that is left open would warn in whichever test runs next."""
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)


def destination(url="json://127.0.0.1:9/unused", name="team"):
    """Store a destination for all applications, without the process that `destinations.add` starts to check it."""
    made = Destination(name=name, service="JSON", set_by="admin")
    made.seal(url)
    made.save()
    return made


def deliver():
    """Do what a server does each second, and wait for it. It needs `transactional_db`."""
    for thread in outbox.start_due(BASE_URL):
        thread.join()
