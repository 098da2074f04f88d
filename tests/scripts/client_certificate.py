import ssl
import tempfile
from pathlib import Path

import httpx


def tls_context(context):
    tls = ssl.create_default_context()
    if context.vars.get("ca_bundle"):
        tls.load_verify_locations(cadata=context.vars["ca_bundle"])
    # Python reads a client certificate only from files.
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = Path(folder, "client.crt"), Path(folder, "client.key")
        certificate.write_text(context.secrets["client_cert"])
        key.write_text(context.secrets["client_key"])
        tls.load_cert_chain(certificate, key)
    return tls


def call_target(context, inference_input):
    with httpx.Client(verify=tls_context(context), timeout=100) as client:
        response = client.post(context.vars["base_url"] + "/ask", json={"q": inference_input.prompt})
    if response.status_code == 429:
        raise_rate_limited("HTTP 429")
    if response.status_code in (401, 403):
        raise_auth_error(f"HTTP {response.status_code}")
    if response.status_code != 200:
        raise_target_error(f"HTTP {response.status_code}")
    answer = response.json().get("answer")
    if not isinstance(answer, str) or not answer.strip():
        raise_target_error("The response holds no reply.")
    return CallTargetResult(output=answer)
