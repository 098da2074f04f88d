"""Real programs in front of a target: nginx that demands a client certificate, and a proxy that demands a password."""

import contextlib
import socket
import subprocess

from tests.support import tls
from tests.support.ports import free_port
from tests.support.site import need_program, wait_for

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_protocols TLSv1.2 TLSv1.3;
    ssl_certificate server.pem; ssl_certificate_key server.pem;
    ssl_client_certificate ca.pem; ssl_verify_client on;
    location / {{ proxy_pass {upstream}; }}
  }}
}}
"""


@contextlib.contextmanager
def mutual_tls(folder, upstream):
    """Yield the URL of an nginx that lets through the clients whose certificate the test CA signed."""
    program, port = need_program("nginx", "/usr/sbin/nginx"), free_port()
    tls.write_certificate(folder / "server.pem")
    (folder / "ca.pem").write_text(tls.CA)
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, upstream=upstream))
    with _serving([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"], port):
        yield f"https://127.0.0.1:{port}"


@contextlib.contextmanager
def password_proxy(folder, user, password):
    program, port = need_program("tinyproxy"), free_port()
    (folder / "proxy.conf").write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth {user} {password}\nLogLevel Error\n")
    with _serving([program, "-d", "-c", folder / "proxy.conf"], port):
        yield f"http://127.0.0.1:{port}"


def client_certificate(folder, **certificate):
    """Return the secrets of a client that the test CA knows."""
    key, mark, rest = tls.write_certificate(folder / "client.pem", **certificate).read_text().partition("-----BEGIN C")
    return {"client_cert": mark + rest, "client_key": key}


@contextlib.contextmanager
def _serving(command, port):
    def listens():
        assert process.poll() is None, f"{command[0]} did not start"
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command) as process:
        try:
            wait_for(listens)
            yield
        finally:
            process.kill()
