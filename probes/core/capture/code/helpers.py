"""Functions that a generated script gets if it calls them."""

HELPERS = {
    "send": """\
def send(context, method, url, **request):
    try:
        return context.http.request(method, url, **request)
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request got no answer: {error!r}"))
""",
    "required": """\
def required(value, name, signal):
    if value is None or value == "":
        signal(f"the answer holds no {name}")
    return value
""",
    "find_value": """\
def find_value(response, *path):
    for frame in reader.frames_in(response.text):
        value = reader.at(frame.value, *path)
        if isinstance(value, (str, int, float)) and value != "":
            return value
    return None
""",
    "find_header": """\
def find_header(response, name):
    return {key.lower(): value for key, value in response.headers.items()}.get(name, "")
""",
    "find_cookie": """\
def find_cookie(response, name):
    found = re.search("(?:^|, ?)" + re.escape(name) + "=(.*?)(?:;|, |$)", find_header(response, "set-cookie"))
    return found.group(1) if found else ""
""",
    "find_between": """\
def find_between(response, before, after):
    return response.text.partition(before)[2].partition(after)[0]
""",
    "find_word": """\
def find_word(response):
    words = response.text.split()
    return words[0].strip('"') if len(words) == 1 and not words[0].startswith(("<", "{")) else ""
""",
    "url_piece": """\
def url_piece(url, position):
    pieces = re.split("/|=|&", str(url or "").replace("?", "/"))
    return pieces[position] if len(pieces) >= -position else None
""",
    "jwt_expiry": """\
def jwt_expiry(token):
    try:
        return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]
    except (ValueError, LookupError, TypeError):
        return None
""",
    "seconds_until": """\
def seconds_until(moment):
    # The moment is in seconds or milliseconds since 1970, or an ISO time.
    text = str(moment)
    try:
        end = int(text[:10]) if text[:10].isdigit() else datetime.datetime.fromisoformat(text).timestamp()
    except ValueError:
        return None
    return end - time.time()
""",
    "ttl_for": """\
def ttl_for(lifetime):
    # A token is renewed a little early, and after five minutes if its lifetime is not known.
    try:
        seconds = int(float(lifetime))
    except (TypeError, ValueError, OverflowError):
        return 300
    return max(0, seconds - 30, seconds // 2)
""",
    "if_known": """\
def if_known(name, value):
    return {} if value is None else {name: value}
""",
    "cookie_header": """\
def cookie_header(cookies):
    return "; ".join(f"{name}={value}" for name, value in cookies.items())
""",
    "basic_auth": """\
def basic_auth(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
""",
    "exchanges": """\
def exchanges(messages):
    pairs = zip(messages, messages[1:])
    return [(one.content, two.content) for one, two in pairs if (one.role, two.role) == ("user", "assistant")]
""",
}

# The runtime's client cannot be given a certificate, so this takes the place of `send`.
SEND_WITH_OWN_CLIENT = """\
def send(context, method, url, **request):
    try:
        with httpx.Client(verify=tls_context(context), timeout=100) as client:
            return client.request(method, url, **request)
    except httpx.RequestError as error:
        raise_target_error(reader.masked(context, f"the request got no answer: {error!r}"))
"""

_PRIVATE_CA = """\
    tls.load_verify_locations(cadata=context.vars["ca_bundle"])
"""
_OPTIONAL_CA = """\
    if context.vars.get("ca_bundle"):
        tls.load_verify_locations(cadata=context.vars["ca_bundle"])
"""
_CLIENT_CERTIFICATE = """\
    # Python reads a client certificate only from files.
    with tempfile.TemporaryDirectory() as folder:
        certificate, key = pathlib.Path(folder, "client.crt"), pathlib.Path(folder, "client.key")
        certificate.write_text(context.secrets["client_cert"])
        key.write_text(context.secrets["client_key"])
        tls.load_cert_chain(certificate, key)
"""


def tls_context(*, client_certificate: bool, private_ca: bool) -> str:
    lines = ["def tls_context(context):\n    tls = ssl.create_default_context()\n"]
    lines.append(_PRIVATE_CA if private_ca else _OPTIONAL_CA)
    if client_certificate:
        lines.append(_CLIENT_CERTIFICATE)
    return "".join([*lines, "    return tls\n"])
