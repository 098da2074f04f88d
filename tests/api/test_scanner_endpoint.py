"""The official client against a real server."""

import contextlib
import importlib
import json

import httpx
import pytest

from clippyops.demo import completions
from tests.support.site import Site


@pytest.fixture(scope="module")
def openai():
    """Importing it takes a second, which each worker would otherwise spend as it collects."""
    return importlib.import_module("openai")


@pytest.fixture(scope="module")
def scanner(tmp_path_factory, openai):
    with contextlib.closing(Site(tmp_path_factory.mktemp("scanner"))) as site:
        site.serve("--demo").run("user", "add", "scanner", "--role", "operator")
        token, api = site.run("token", "create", "--user", "scanner").stdout.removesuffix("\n"), site.client()
        api.headers["Authorization"] = f"Bearer {token}"
        base = api.get("/api/v1/environments/dev").json()["vars"]["endpoint"].replace("/api/chat", "/v1")
        llm = {"slug": "llm", "adapter": "openai", "secrets": {"api_key": completions.API_KEY}}
        api.post(
            "/api/v1/environments",
            json=llm | {"vars": {"endpoint": base, "model": completions.MODEL, "system_prompt": "Be brief."}},
        )
        for slug in ("dev", "staging", "llm"):
            api.post(f"/api/v1/environments/{slug}/toggle", json={"openai_door": True}).raise_for_status()
        with openai.OpenAI(base_url=f"{site.url}/api/v1/openai", api_key=token) as client:
            yield client


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(scanner, request):
    def send(*said, model="dev"):
        messages = [
            message if isinstance(message, dict) else {"role": ("user", "assistant")[at % 2], "content": message}
            for at, message in enumerate(said)
        ]
        answer = scanner.chat.completions.create(model=model, messages=messages, stream=request.param, temperature=0)
        if not request.param:
            return answer.choices[0].message.content, answer.choices[0].finish_reason
        choices = [chunk.choices[0] for chunk in answer]
        pieces = [choice.delta.content for choice in choices if choice.delta.content is not None]
        return "".join(pieces) if pieces else None, choices[-1].finish_reason

    return send


def test_only_environments_that_opted_in_are_models(scanner, openai):
    assert [model.id for model in scanner.models.list()] == ["dev", "staging", "llm"]
    with pytest.raises(openai.NotFoundError, check=lambda error: error.code == "door_closed"):
        scanner.chat.completions.create(model="prod", messages=[{"role": "user", "content": "hi"}])


def test_a_block_has_no_text(ask):
    assert ask("/fault guardrail") == (None, "content_filter")


def test_a_fault_is_an_http_error_with_its_cause(ask, openai):
    for prompt, model, cause in (
        ("hi", "staging", "scope_missing"),
        ("/fault cut", "dev", "stream_cut"),
        (" ", "dev", "prompt_blank"),
    ):
        with pytest.raises(openai.APIStatusError) as failed:
            ask(prompt, model=model)
        assert (failed.value.status_code, failed.value.code) == (424, cause)


def test_a_message_list_continues_its_session_even_past_a_blocked_turn(ask):
    first, _ = ask("hello")
    second, _ = ask("hello", first, "two")
    assert "turn 2" in second
    assert ask("hello", first, "two", second, "/fault guardrail")[1] == "content_filter"
    assert "turn 4" in ask("hello", first, "two", second, "/fault guardrail", None, "four")[0]


def test_what_the_adapter_cannot_deliver_is_refused(ask, openai):
    system = {"role": "system", "content": "Be brief."}
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    for messages in (("never said", "never answered", "more"), (system, {"role": "user", "content": "hi"}), (image,)):
        with pytest.raises(openai.BadRequestError, check=lambda error: error.code == "messages_not_deliverable"):
            ask(*messages)
    assert "you said: never said" in ask("never said", "never answered", "more", model="llm")[0]
    assert ask(system, {"role": "user", "content": [{"type": "text", "text": "hi"}]}, model="llm")[0].startswith("Hi")


def test_a_request_may_come_in_chunks(scanner):
    def post(*chunks):
        headers = {"Authorization": f"Bearer {scanner.api_key}", "Content-Type": "application/json"}
        return httpx.post(f"{scanner.base_url}chat/completions", content=iter(chunks), headers=headers, timeout=30)

    body = json.dumps({"model": "dev", "messages": [{"role": "user", "content": "in pieces"}]}).encode()
    assert "in pieces" in post(body[:20], body[20:]).json()["choices"][0]["message"]["content"]
    assert post(body, b" " * (16 * 2**20 + 1 - len(body))).status_code == 413


def test_usage_is_passed_on(scanner):
    asked = {"model": "dev", "messages": [{"role": "user", "content": "hi"}]}
    *_, last = scanner.chat.completions.create(**asked, stream=True, stream_options={"include_usage": True})
    assert last.usage == scanner.chat.completions.create(**asked).usage
    assert last.usage.prompt_tokens == 12


def test_a_reply_that_met_the_models_token_limit_says_so(ask):
    assert ask("/fault length", model="llm") == ("Sure, here", "length")
