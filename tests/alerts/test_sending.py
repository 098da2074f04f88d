"""One message through the real child process, to servers on loopback."""

import socket
import ssl

import pytest

from probes.watch.alerts import child, sender
from probes.watch.alerts.child import Connections
from probes.watch.alerts.message import Message
from tests.support.alerting import HOOK_SECRET, MailServer, Webhook
from tests.support.tls import CA, write_certificate

LINK = "https://clippyops.example/troubleshooting/3/"
MESSAGE = Message("dev is broken", ["The cause is client_secret_wrong."], LINK, "failure")


@pytest.mark.real_children
def test_mail_arrives_with_its_link_and_no_injected_header(mail):
    message = Message("Büro\r\nBcc: other@example.com", ["<img src=x>"], LINK, "failure")
    assert sender.send(mail.url, message).failure == ""
    (received,) = mail.received
    assert mail.recipients == ["team@example.com"]
    assert received["Subject"] == "Büro Bcc: other(at)example.com"
    assert f'<a href="{LINK}">' in received.get_body(["html"]).get_content()
    assert "<img" not in received.get_body(["html"]).get_content()
    assert LINK in received.get_body(["plain"]).get_content()


def test_a_mail_servers_refusal_is_told_by_its_code_alone(mail):
    mail.answer = "554 no, hunter2"
    assert sender.send(mail.url, MESSAGE).failure == "The mail server answered with the code 554."


def test_mattermost_gets_no_mention(webhook):
    message = Message("@channel", ["<!here> @all"], LINK, "failure")
    assert sender.send(f"mmost://{webhook.address}/token", message).failure == ""
    assert "@" not in webhook.received[0]["text"]
    assert webhook.received[0]["text"].endswith(LINK)


def test_an_address_outside_the_allowlist_is_never_connected_to(settings, webhook, mail):
    settings.ALLOWED_NETWORKS = ["192.0.2.0/24"]
    for url in (webhook.url.replace("127.0.0.1", "localhost"), mail.url):
        assert "outside CLIPPYOPS_ALLOWED_NETWORKS" in sender.send(url, MESSAGE).failure
    assert webhook.requests == 0
    assert mail.received == []


def test_a_redirect_is_held_to_the_allowlist(settings, webhook):
    with Webhook("127.0.0.2") as other:
        webhook.status, webhook.location = 307, f"http://{other.address}/"
        settings.ALLOWED_NETWORKS = ["127.0.0.1/32"]
        assert "127.0.0.2 is outside" in sender.send(webhook.url, MESSAGE).failure
        assert other.requests == 0
        settings.ALLOWED_NETWORKS = ["127.0.0.0/8"]
        assert sender.send(webhook.url, MESSAGE).failure == ""
        assert other.titles == ["dev is broken"]


def test_a_connection_by_name_is_refused_since_the_name_could_resolve_anew():
    connections = Connections([])
    connections.open()
    with socket.socket() as unused, pytest.raises(PermissionError, match="IP addresses only"):
        connections._audit("socket.connect", (unused, ("localhost", 9)))


def test_a_redirect_that_drops_the_message_is_no_delivery(webhook):
    webhook.status, webhook.location = 302, "/sign-in"
    failure = sender.send(webhook.url + "?optional=yes", MESSAGE).failure
    assert "redirect (status 302)" in failure
    assert HOOK_SECRET not in failure


def test_a_destination_that_never_answers_is_cut_off(webhook, monkeypatch):
    monkeypatch.setattr(sender, "SECONDS", 1)
    webhook.answering.clear()
    answer = sender.send(webhook.url, MESSAGE)
    assert "had not finished answering after 1 s" in answer.failure
    assert answer.is_unknown


def test_a_request_without_an_answer_is_unknown_and_a_refusal_is_not(webhook):
    webhook.status = 503
    assert not sender.send(webhook.url, MESSAGE).is_unknown
    webhook.answering.clear()
    assert sender.send(webhook.url + "?rto=0.05", MESSAGE).is_unknown


def test_a_plain_address_is_used_as_it_was_given(webhook, settings):
    path = "/hooks/a%2Fb/?sig=x%2By%3D&template=1&tag=a&tag=b&bare"
    assert sender.send(f"http://{webhook.address}{path}", MESSAGE).failure == ""
    assert (webhook.paths, webhook.titles) == ([path], ["dev is broken"])
    settings.ALLOWED_NETWORKS = ["127.0.0.2/32"]
    assert "is outside" in sender.send(f"http://{webhook.address}{path}", MESSAGE).failure


@pytest.fixture
def tls(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(tmp_path / "server.pem"))
    (tmp_path / "ca.pem").write_text(CA)
    return context


@pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it
@pytest.mark.parametrize("scheme", ["mailto", "mailtos"])
def test_mail_on_port_465_begins_with_tls(scheme, tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    service = child.load(f"{scheme}://127.0.0.1:465?from=clippyops@example.com&to=team@example.com")
    with MailServer(tls) as mail:
        service.port = mail.port  # only root may listen on 465
        assert child.notify(service, MESSAGE)
    assert mail.received[0]["Subject"] == "dev is broken"


@pytest.mark.real_children
def test_a_private_authority_is_trusted_only_once_it_is_named(tls, tmp_path, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with Webhook(tls=tls) as webhook:
        assert "certificate is not trusted" in sender.send(webhook.url, MESSAGE).failure
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert sender.send(webhook.url, MESSAGE).failure == ""
        assert sender.send(f"https://{webhook.address}/hook", MESSAGE).failure == ""
        assert webhook.titles == ["dev is broken"] * 2
