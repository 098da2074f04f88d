"""What credentials look like. These are the parts of patterns that every search for one starts from.

Each search adds to them, since a wrong guess costs it something else: redaction would garble evidence, while the
review of a capture only offers a choice.
"""

NAMES = r"secret|password|passwd|token|api[_-]?key|authorization"
JWT_START = r"eyJ[\w-]{8,}+\.eyJ"
API_KEYS = r"\bsk-[\w-]{16,}|\bAKIA[0-9A-Z]{16}|\bghp_\w{20,}"
HEADER_VALUE = r"^(?:Bearer|Basic) [\w.+/=-]{16,}$"
PRIVATE_KEY_START = r"BEGIN [A-Z ]{0,20}PRIVATE KEY"
