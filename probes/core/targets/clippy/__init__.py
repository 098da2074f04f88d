"""Clippy Chat: a chatbot behind Keycloak, with a vLLM model behind it. `script.py` is read, never imported."""

from probes.core.scripts.script import READER_KEYS, Key
from probes.core.targets.clippy import settings
from probes.core.targets.target import SIGNALS_CUTS, SIGNALS_NOT_REPLIES, Target, TokenRules

SCOPE = "clippy-api"
PROMPT_UNITS = 8_000

KEYS = (
    Key(
        "auth_url",
        required=True,
        url=True,
        help="The identity provider's token endpoint.",
        example="https://sso.example.com/realms/myrealm/protocol/openid-connect/token",
    ),
    Key(
        "endpoint",
        required=True,
        url=True,
        help="Clippy's chat URL.",
        example="https://chat.example.com/api/chat",
    ),
    Key("scope", default=SCOPE, help="The scope to ask for. Clippy wants its M2M_SCOPE."),
    Key("audience", help="Sent with the token request when set. Auth0 needs it.", example="stack-clippy"),
    Key(
        "auth_method",
        default="post",
        choices=("post", "basic"),
        help="Whether the client's credentials go in the form or in a Basic header.",
    ),
    Key(
        "errors",
        default="signal",
        choices=("signal", "text"),
        help="signal keeps faults from the scorer; text returns them as output, for reports that rely on it.",
    ),
    *READER_KEYS,
    Key("client_id", secret=True, required=True, help="The machine client's id.", example="clippy-m2m"),
    Key("client_secret", secret=True, required=True, help="The machine client's secret."),
)

MENDS = {
    "05c5609dc484bd28637a75a7043e5fa7f369a620ad1d2bd617fd2b95f6c7967f": (
        "It signals a fault when the model writes nothing. "
        "This version returns an empty reply, which is scored as a refusal.",
    ),
    "7e1f90775d1d9725b2b8981bca9a43ccd773a31eac3a1d27cc4f481e4083a2e1": (
        SIGNALS_CUTS,
        "It notices a model that died in mid-reply, from the missing token counts. This version has its words scored.",
        "It signals a reply that is only white space, which this version returns.",
        "It gives the scorer a line for each tool call, which this version leaves out.",
        SIGNALS_NOT_REPLIES,
    ),
}

ADVICE = {
    "prompt_too_long": "Clippy takes 8,000 UTF-16 units, and most emoji count as two.",
    "endpoint_wrong": "Clippy's path is /api/chat; the bare host and /login serve web pages.",
    "scope_claim_unreadable": "Clippy reads neither scp, roles nor a list.",
    "audience_mismatch": "Clippy wants its M2M_AUDIENCE in aud.",
    "token_not_jwt": "Clippy takes only RS256.",
    "token_valid_but_rejected": "Clippy also answers 401 while its database is out of reach.",
    "gateway_timeout": "Clippy sends nothing until the model's first token.",
    "body_invalid": "Clippy takes conversationId, a UUID, and message.",
    "conversation_not_found": "Clippy calls that id conversationId.",
    "app_error": "Clippy may have started without its database.",
    "model_not_found": "In Clippy, check INFERENCE_MODEL and the inference URL.",
    "model_auth_failed": "That is Clippy's own key for vLLM, not the token in use here.",
    "model_failed": "Clippy's model server is vLLM.",
    "generation_empty": "Check vLLM and Clippy's INFERENCE_MODEL.",
    "adapter_misread": "If errors is text, set it to signal.",
}

TARGET = Target(
    name="clippy",
    title="Clippy",
    keys=KEYS,
    dialect="clippy",
    advice=ADVICE,
    token=TokenRules(default_scope=SCOPE, jwt_algorithm="RS256", reads_scope_string_only=True),
    chat_path=settings.CHAT_PATH,
    prompt_units=PROMPT_UNITS,
    request_fields=frozenset({"conversationId", "message"}),
    errors={(400, "invalid body"): "body_invalid", (404, "not found"): "conversation_not_found"},
    curl=settings.FORMS,
    mends=MENDS,
    usual_names=settings.USUAL_NAMES,
    join_parts=settings.join_parts,
)
