"""What a push says and records when only a part of it takes effect, or nobody can tell."""

import base64
import html
import random
import uuid

import pytest

from clippyops.demo import identity
from clippyops.demo.http import Response, as_json
from probes.audit.models import Entry
from probes.exports.models import Export
from probes.exports.platform.client import Platform, PlatformError
from tests.support.runs import validate
from tests.support.target import SECRET

pytestmark = pytest.mark.usefixtures("ready")
PAGE = "/environments/dev/push/"
ROTATED = "rotated-secret-77aa01"


@pytest.fixture
def rotate(edit, target, operator):
    def change_the_secret():
        target.provider.clients[identity.CLIENT_ID] = identity.Client(ROTATED)
        edit("dev", {"secrets.client_secret": ROTATED})
        assert validate(operator, "dev")["passed"]

    return change_the_secret


def failure(push, *options):
    with pytest.raises(PlatformError) as raised:
        push(*options)
    return raised.value


def writes(platform):
    return [f"{request.method} {request.path}" for request in platform.requests if request.method != "GET"]


def on_platform(plan):
    return {row.setting: row.on_platform for row in plan.rows}


def test_a_draft_whose_activation_is_refused_is_said_and_recorded(push, platform, as_role):
    platform.surprises["PUT"] = [lambda _: as_json({"message": "no"}, 403)]
    said = str(failure(push, "lab"))
    assert "holds revision 2, with its secrets" in said
    assert "is a draft" in said
    assert list(Export.objects.values_list("format", "with_secrets", "status")) == [("push", True, "")]
    actions = Entry.objects.filter(action__startswith="push").order_by("id").values_list("action", flat=True)
    assert list(actions) == ["push.started", "push.draft_created", "push.failed"]
    assert "adapter draft" in as_role("viewer").get("/environments/dev/export/").text


def test_a_whole_push_is_one_export(push):
    push("lab")
    assert Export.objects.get().status == "ACTIVE"


def test_an_unanswered_activation_leaves_no_doubt_about_the_secrets(push, look, platform):
    platform.surprises["PUT"] = [lambda _: Response(504)]
    assert "to activate the adapter has had no clear answer" in str(failure(push, "lab"))
    assert look().rows == []


def test_a_creation_that_lands_late_is_recorded_when_it_is_found(push, platform):
    late = []
    platform.surprises["POST"] = [lambda usual: late.append(usual) or Response(504)]
    failure(push)
    assert not Export.objects.exists()
    late[0]()
    platform.surprises["PUT"] = [lambda _: as_json({}, 403)]
    assert "holds revision 2, with its secrets" in str(failure(push))
    assert Export.objects.get().with_secrets


def test_a_failed_search_does_not_hide_an_unanswered_creation(push, platform):
    def unanswered(_):
        platform.surprises["GET"] = [lambda _: as_json({}, 403)]
        return Response(504)

    platform.surprises["POST"] = [unanswered]
    assert "may have taken effect" in str(failure(push))


def test_a_rotated_secret_is_drift(push, look, rotate):
    push("lab")
    rotate()
    assert on_platform(look()) == {"secrets.client_secret": "last pushed from revision 2"}


@pytest.mark.parametrize("lands", [True, False])
def test_after_an_unanswered_update_secrets_are_unknown_until_a_push_succeeds(
    push, look, platform, rotate, as_role, lands
):
    def unanswered(usual):
        if lands:
            usual()
        return Response(504)

    push("lab")
    rotate()
    platform.surprises["PUT"] = [unanswered, lambda _: as_json({}, 403)]
    assert "unknown until a push succeeds" in str(failure(push))
    failure(push)  # a refusal settles nothing
    assert on_platform(look())["secrets.client_secret"] == "unknown"
    client = as_role("operator")
    assert "The same on the platform" not in client.get(PAGE).text
    assert "unknown until a push succeeds" in client.get("/environments/dev/export/").text
    push()
    assert look().rows == []
    assert look().cautions == []


def test_an_interrupted_update_leaves_the_secrets_unknown(push, look, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    push()
    monkeypatch.setattr(Platform, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        push()
    assert on_platform(look())["secrets.client_secret"] == "unknown"


def test_a_refused_update_leaves_no_doubt(push, look, platform):
    push()
    platform.surprises["PUT"] = [lambda _: as_json({}, 403)]
    assert "was not updated" in str(failure(push))
    assert look().rows == []


def test_an_active_adapter_is_validated_before_it_is_changed(push, platform):
    adapter = push("lab").uuid
    platform.requests.clear()
    push()
    assert writes(platform) == ["POST /adapters/v1/adapters/validate", f"PUT /adapters/v1/adapters/{adapter}"]


def test_a_failed_validation_leaves_an_active_adapter_alone(push, platform, rotate):
    push("lab")
    rotate()
    platform.validation_passes = False
    error = failure(push)
    assert "was not changed" in str(error)
    assert "sidecar" in str(error)
    assert "no route to host" in error.output
    assert platform.ours["status"] == "ACTIVE"
    assert platform.ours["variables"][-1]["value"] == SECRET
    assert Export.objects.count() == 1


@pytest.mark.parametrize("answer", [Response(504), Response(200, "<html>Back soon</html>"), as_json({}, 403)])
def test_a_validation_with_no_verdict_leaves_an_active_adapter_alone(push, look, platform, answer):
    push("lab")
    platform.requests.clear()
    platform.surprises["POST"] = [lambda _: answer]
    assert "was not changed" in str(failure(push))
    assert writes(platform) == ["POST /adapters/v1/adapters/validate"]
    assert look().rows == []


def test_a_first_activation_that_fails_shows_why(push, platform):
    platform.validation_passes = False
    assert "no route to host" in push("lab").output
    platform.surprises["PUT"] = [lambda _: as_json({"detail": "adapter execution error"}, 400)]
    error = failure(push, "lab")
    assert "sidecar" in str(error)
    assert "no route to host" in error.output


@pytest.mark.parametrize("cause", ["role", "licence", "EULA"])
def test_a_403_names_its_causes(push, platform, cause):
    platform.surprises["POST"] = [lambda _: as_json({}, 403)]
    assert cause in str(failure(push))


@pytest.mark.parametrize("live", [True, False])
def test_the_page_shows_the_end_of_a_traceback_as_redacted_text(push, look, platform, edit, operator, as_role, live):
    edit("dev", {"secrets.pin": "q7x9"})
    validate(operator, "dev")
    if live:
        push("lab")
    tokens = [f"issued-over-there-{number}" for number in range(3)]
    platform.validation_passes = False
    platform.failure = {
        "traceback": "frame\n" * 5000 + f"ValueError: <b>bad</b> {SECRET} with pin q7x9 \x1b[2J",
        "stderr": f"Authorization: Bearer {tokens[0]}",
        "stdout": f"{{'access_token': '{tokens[1]}'}} and ?token={tokens[2]}",
    }
    page = as_role("operator").post(PAGE, {"channel": "lab", "fingerprint": look("lab").fingerprint}).text
    assert html.escape("ValueError: <b>bad</b> [redacted] with pin [redacted] \\x1b[2J") in page
    assert "Bearer [redacted]" in page
    assert [token for token in tokens if token in page] == []


def test_a_token_that_nothing_announces_is_masked_and_the_traceback_stays_readable(push, platform):
    rng = random.Random(1)
    drawn = [rng.randbytes(size) for size in (16, 24, 32) for _ in range(8)]
    tokens = [write(it) for it in drawn for write in (bytes.hex, lambda it: base64.b64encode(it).decode())]
    tokens += [str(uuid.UUID(bytes=it[:16])) for it in drawn[:4]]
    tokens += [base64.b32encode(it[:15]).decode().lower() for it in drawn[:8]]
    frames = """File "/usr/local/lib/python3.11/site-packages/httpx/_transports/default.py", in map_httpcore_exceptions
    return SessionPreProcessResult(session_state=b64decode(oauth2_client_id))
httpx.RemoteProtocolError: [SSL: CERTIFICATE_VERIFY_FAILED] https://chat.example.com/api/v1/chat/completions"""
    push("lab")
    platform.validation_passes = False
    platform.failure = {"traceback": f"{frames}\nKeyError: {' '.join(tokens)}"}
    assert failure(push, "lab").output == f"{frames}\nKeyError:{' [redacted]' * len(tokens)}"


def test_a_refused_activation_is_still_said_until_a_push_succeeds(push, platform, as_role):
    platform.surprises["PUT"] = [lambda _: as_json({"detail": "adapter execution error"}, 400)]
    said = str(failure(push, "lab"))
    assert said.index("was not activated") < said.index("answered 400")
    viewer = as_role("viewer")
    for words in ("was not activated", "is a draft", "adapter execution error", "licence", "EULA"):
        assert words in viewer.get("/environments/dev/export/").text
    push("lab")
    assert "was not activated" not in viewer.get("/environments/dev/export/").text
