from tests.routes.tables import API, DEV, PROD

NOTE = {"secret": "client_secret", "expires_on": "2030-01-31"}
ROWS = [
    ("viewer", f"GET {API}{DEV}/expiries"),
    ("engineer", f"POST {API}{DEV}/expiries", NOTE),
    ("operator", f"POST {API}{PROD}/expiries", NOTE),
]


def prepare(world):
    return {}
