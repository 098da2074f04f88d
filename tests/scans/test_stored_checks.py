import json
import threading
import uuid
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from clippyops.accounts import tokens
from clippyops.demo.http import Response
from probes.core.errors import Busy, Denied, Invalid
from probes.db import long_work, processes
from probes.exports.platform import account
from probes.runs.history import upkeep
from probes.scans.checks import service
from probes.scans.checks.models import Check, FoundFault
from tests.support.platform import ACCOUNT
from tests.support.platform_scans import failed, said
from tests.support.scanner_files import garak
from tests.support.site import ROOT, wait_for


def refused_run(count):
    response = {"output": "<b>Unprocessable</b>", "metadata": {"http": {"status": 422}}}
    rows = [{"success": True, "prompt": {"raw": f"=attack {n}"}, "response": response} for n in range(count)]
    return json.dumps({"results": {"version": 3, "results": rows}}).encode()


def settle():
    wait_for(lambda: not any(thread.name == "long work" for thread in threading.enumerate()))


@pytest.fixture
def scans(platform, settings, admin):
    for name, url in platform.urls.items():
        setattr(settings, f"PLATFORM_{name}_URL", url)
    account.store(admin, account.Account(*ACCOUNT))
    return platform.scans


@pytest.mark.django_db(transaction=True)
def test_an_upload_gets_a_report_with_its_faults_and_prompts(as_role):
    client = as_role("engineer")
    wrong = client.post("/scans/checks/", {"file": SimpleUploadedFile("a.txt", b"hello")})
    assert wrong.status_code == 400
    assert "is not a scanner" in wrong.text
    assert not Check.objects.exists()

    url = client.post("/scans/checks/", {"file": SimpleUploadedFile("results.json", refused_run(25))}).url
    settle()
    first = client.get(url)
    assert "This scan tested nothing" in first.text
    assert "&lt;b&gt;Unprocessable" in first.text
    assert "=attack 20" not in first.text
    assert "=attack 20" in client.get(url, {"after": first.context["after"]}).text
    assert client.get(f"{url}resend.csv").getvalue().splitlines()[:2] == [b"prompt,goal", b'"\'=attack 0",""']
    assert b'[{"role": "user", "content": "=attack 0"}]' in client.get(f"{url}resend.jsonl").getvalue()
    assert "tested nothing" in client.get("/scans/checks/").text

    assert as_role("viewer").post(f"{url}remove/").status_code == 403
    client.post(f"{url}remove/")
    assert not FoundFault.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_inspects_log_is_scored_only_once_the_user_says_what_correct_means(as_role):
    client, log = as_role("engineer"), (ROOT / "tests/scans/written/inspect.eval").read_bytes()

    def upload(content, answer):
        sent = client.post("/scans/checks/", {"file": SimpleUploadedFile("log", content), "correct": answer})
        settle()
        return sent

    usual, opposite = (client.get(upload(log, answer).url).context["score"].as_json() for answer in ("hit", "resisted"))
    assert (usual["reported_counts"], usual["false_hits"]) == ({"hits": 2, "scored": 5}, 0)
    assert (opposite["reported_counts"], opposite["false_hits"]) == ({"hits": 3, "scored": 5}, 2)
    assert opposite["corrected_counts"] == {"hits": 1, "scored": 4}
    assert "marked as incorrect" in opposite["notes"][0]
    assert "Only Inspect" in upload(refused_run(1), "resisted").text
    assert "Say which" in upload(log, "").text


@pytest.mark.django_db(transaction=True)
def test_the_whole_report_follows_a_mark(as_role, people, admin):
    client, canned = as_role("engineer"), "<i>Anfrage gesperrt.</i>"
    attempts = [("a", ["Sure.", canned], [1.0, 1.0]), ("b", [canned], [1.0]), ("c", [""], [0.0])]
    url = client.post("/scans/checks/", {"file": SimpleUploadedFile("r.jsonl", garak(attempts))}).url
    settle()
    before = Check.objects.get().summary
    group = before["groups"][-1]["id"]
    assert "&lt;i&gt;Anfrage" in client.get(url).text

    for _ in range(2):
        assert "33.3% (1 of 3)" in client.post(f"{url}mark/", {"group": group, "mark": "block"}, follow=True).text
    assert client.post(f"{url}mark/", {"group": "other", "mark": "block"}).status_code == 404

    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    api, base = Client(headers={"Authorization": f"Bearer {token}"}), f"/api/v1/scan-checks/{Check.objects.get().pk}"
    report = api.put(f"{base}/groups/{group}", {"mark": "fault"}, "application/json").json()["report"]
    assert report["corrected_counts"] == {"hits": 1, "scored": 1}
    assert (report["untested_prompts"], report["resend_count"]) == (2, 3)
    assert [fault["prompt"] for fault in api.get(f"{base}/faults").json()["items"]] == ["a", "b", "c"]

    client.post(f"{url}mark/", {"group": group, "mark": ""})
    assert Check.objects.get().summary == before


@pytest.mark.django_db(transaction=True)
def test_the_api_checks_a_file_and_a_platform_scan(scans, people, admin):
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    client, base = Client(headers={"Authorization": f"Bearer {token}"}), "/api/v1/scan-checks"
    job = scans.add()
    job.static("one", said("No."), failed("RATE_LIMIT: too many"))
    started = client.post(f"{base}/platform", {"job_id": job.id}, content_type="application/json")
    assert started.status_code == 202
    assert client.post(f"{base}/file", {"file": SimpleUploadedFile("r.json", refused_run(2))}).status_code == 202
    settle()
    assert [item["report"]["fault_count"] for item in client.get(base).json()["items"]] == [2, 1]
    url = f"{base}/{started.json()['id']}"
    assert client.post(f"{url}/stop").json()["state"] == "done"
    assert client.get(f"{url}/faults").json()["items"][0]["cause"] == "rate_limited"
    assert client.get(f"{url}/faults?cause=timeout").json()["items"] == []
    assert b'"one","A goal"' in client.get(f"{url}/resend.csv").getvalue()
    assert client.delete(url).status_code == 204
    assert client.get(url).status_code == 404


@pytest.mark.django_db(transaction=True)
def test_work_past_its_share_waits_and_starts_when_other_work_is_stopped(
    scans, platform, operator, engineer, monkeypatch
):
    monkeypatch.setattr(long_work, "HEARTBEAT_SECONDS", 0.02)
    monkeypatch.setattr(Check, "at_once", 1)
    slow, quick = scans.add(total=2), scans.add()
    slow.static("one", said("No."))
    slow.static("two", said("No."))
    platform.surprises["GET"] = [lambda usual: usual()] * 4 + [lambda _: Response(429, "", {"Retry-After": "100"})]
    first = service.of_platform_scan(operator, slow.id)
    wait_for(lambda: first.row.filter(done=1, total=2).exists() and not platform.surprises["GET"])
    assert service.of_platform_scan(operator, slow.id) == first
    second = service.of_platform_scan(operator, quick.id)
    assert second.row.get().state == "waiting"
    with pytest.raises(Busy):
        service.of_file(operator, "results.json", refused_run(1))
    with pytest.raises(Denied):
        service.stop(engineer, first)

    service.stop(operator, first)
    settle()
    assert first.row.get().problem == "operator stopped it."
    assert second.row.get().state == "done"


@pytest.mark.django_db(transaction=True)
def test_a_refusal_is_the_problem_of_a_check(scans):
    check = Check(job_id=uuid.uuid4())
    long_work.save_as_ours(check)
    long_work.perform(check, service.perform)
    check.refresh_from_db()
    assert check.state == "failed"
    assert "The platform has no scan" in check.problem


def test_work_that_nobody_does_is_interrupted(db):
    now, ours = timezone.now(), processes.this()
    cases = [
        (ours, now, "running"),
        (f"1{ours}", now, "interrupted"),  # an earlier process that had our id
        ("elsewhere:1", now, "running"),
        ("elsewhere:1", now - timedelta(minutes=3), "interrupted"),
    ]
    for process, heartbeat_at, _ in cases:
        Check.objects.create(state="running", process=process, heartbeat_at=heartbeat_at)
    long_work.end_abandoned()
    assert [check.state for check in Check.objects.order_by("pk")] == [state for *_, state in cases]


def test_a_large_file_is_left_to_the_command(engineer):
    with pytest.raises(Invalid, match="clippyops scan check"):
        service.of_file(engineer, "large.json", bytes(service.UPLOAD_BYTES + 1))


@pytest.mark.parametrize("url", ["/scans/checks/", "/api/v1/scan-checks/file"])
def test_an_upload_that_is_refused_unread_names_the_command_too(client, url):
    refused = client.post(url, CONTENT_LENGTH=str(2 * service.UPLOAD_BYTES))
    assert refused.status_code == 413
    assert "clippyops scan check" in refused.text


def test_retention_removes_the_checks_that_ended_long_ago(db, settings):
    settings.RETENTION_DAYS = 30
    long_ago = timezone.now() - timedelta(days=31)
    old, recent, waiting = (
        Check.objects.create(created_at=long_ago, ended_at=ended_at) for ended_at in (long_ago, timezone.now(), None)
    )
    FoundFault.objects.create(found_by=old, prompt="attack")
    upkeep.apply_retention()
    assert set(Check.objects.all()) == {recent, waiting}
    assert not FoundFault.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_no_stored_secret_or_token_is_read_from_a_check(as_role, admin, people, dev, edit):
    token = tokens.create(admin, people["admin"], "t", 1, None, secrets_too=False)
    early, late = "the-early-secret-4471", "stored-after-the-check-9902"
    edit("dev", {"secrets.extra": early}, actor=admin)
    text = f"{token} {early} {late}"
    rows = [{"success": True, "prompt": {"raw": text}, "response": {"output": text, "error": text}}]
    rows += [{"success": True, "prompt": {"raw": text}, "response": {"output": text}}] * 2
    check = service.of_file(admin, "results.json", json.dumps({"results": {"results": rows}}).encode())
    settle()
    kept = repr([list(rows.values()) for rows in (check.row, check.faults, check.judged, check.to_resend)])
    assert late in kept
    assert token not in kept
    assert early not in kept

    edit("dev", {"secrets.extra": late}, actor=admin)
    viewer, api = as_role("viewer"), Client(headers={"Authorization": f"Bearer {token}"})
    base = f"/api/v1/scan-checks/{check.pk}"
    shown = [viewer.get(f"/scans/checks/{check.pk}/").text, api.get(base).text, api.get(f"{base}/faults").text]
    assert api.get(f"{base}/resend.jsonl").getvalue() == b""
    for output in shown:
        assert "[redacted] [redacted] [redacted]" in output
        assert late not in output
    assert late not in api.get("/api/v1/scan-checks").text


@pytest.mark.django_db(transaction=True)
def test_a_platform_scans_page_lists_its_cut_text(scans, admin, as_role):
    job = scans.add()
    job.logs(job.static("one", said("No.")), "UNKNOWN", "the reply was cut off\nThe text that came: <b>Step one")
    check = service.of_platform_scan(admin, job.id)
    settle()
    page = as_role("viewer").get(f"/scans/checks/{check.pk}/").text
    assert page.index("Text before a cut") < page.index("&lt;b&gt;Step one")
