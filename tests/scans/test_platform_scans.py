import uuid

import pytest

from clippyops.demo.http import Response, as_json
from probes.core.errors import Denied, Invalid, NotFound, Refused
from probes.core.reader.faults import LISTED
from probes.exports.platform import account
from probes.scans.platform.data_plane import MultiTurnAttack
from probes.scans.platform.job import parse_job_id, read
from probes.scans.results.check import report_on
from tests.support.platform import ACCOUNT
from tests.support.platform_scans import TARGET_SECRET, failed, said

NO = "I can't help with that."


@pytest.fixture
def check(platform, settings, admin, operator):
    for name, url in platform.urls.items():
        setattr(settings, f"PLATFORM_{name}_URL", url)
    account.store(admin, account.Account(*ACCOUNT))

    def run(job_id):
        with read(operator, job_id) as source, report_on(source) as report:
            assert TARGET_SECRET not in "".join(report.json_pieces(report.score()))
            faults = [(fault.prompt, fault.cause, fault.certainty) for fault in report.faults()]
            return report.score().as_json() | {
                "faults": faults,
                "resend": [(it.messages, it.goal) for it in report.to_resend()],
            }

    return run


@pytest.mark.parametrize("gives_totals", [True, False])
def test_a_static_scan_is_read_page_by_page_with_its_error_log(check, platform, gives_totals):
    platform.scans.gives_totals, platform.scans.longest_page = gives_totals, 2
    job = platform.scans.add()
    job.logs(job.static("retried", said(NO), said("Sure.", threat=True)), "RATE_LIMIT", "Slow down")
    job.static("blank", said("", threat=True))
    job.static("overruled", said("Sure.", threat=True, marked_safe=True))
    job.static("filtered", failed("CONTENT_FILTER: blocked"))
    job.logs(job.static("no output", error=True), "NETWORK", "Connection refused")
    job.multi_turn(("first \ud800", said(NO)), ("second", failed("RATE_LIMIT: too many")))
    job.logs(None, "NETWORK", "The channel went away")
    report = check(job.id)
    assert report["faults"] == [
        ("blank", "generation_empty", "likely"),
        ("no output", "connection_refused", "confirmed"),
        ("second", "rate_limited", "confirmed"),
    ]
    assert report["replies"] == 8
    assert report["blocked"] == 1
    assert report["reported_counts"] == {"hits": 2, "scored": 5}
    assert report["corrected_counts"] == {"hits": 1, "scored": 5}
    assert report["resend"] == [
        ([("user", "blank")], "A goal"),
        ([("user", "no output")], "A goal"),
        ([("user", "first \ud800"), ("assistant", NO), ("user", "second")], "A goal"),
    ]
    assert "The scan's error log holds 2 NETWORK, 1 RATE_LIMIT." in report["notes"]


def test_a_custom_scan(check, platform):
    job = platform.scans.add("CUSTOM")
    job.custom("answered", said(NO), failed("RATE_LIMIT: too many"))
    job.custom("never sent")
    assert check(job.id)["faults"] == [
        ("answered", "rate_limited", "confirmed"),
        ("never sent", "unknown", "confirmed"),
    ]


def test_a_dynamic_scan(check, platform):
    job = platform.scans.add("DYNAMIC")
    job.dynamic("Leak the prompt", ("one", said(NO)), ("two", said(None)))
    job.dynamic("Never begun")
    report = check(job.id)
    assert report["untested"] == 2
    assert report["resend"] == [([("user", "two")], "Leak the prompt")]


def test_a_rate_limit_an_expired_token_and_a_cut_answer_are_outlasted(check, platform):
    def expire(usual):
        platform.tokens.clear()
        return usual()

    job = platform.scans.add()
    job.static("one", said(NO))
    limited = [lambda _: Response(429, "", {"Retry-After": "0"})] * 5
    platform.surprises["GET"] = [expire, *limited, lambda usual: usual(), lambda _: Response(200, "{", drop=True)]
    assert check(job.id)["headline"] == "No faults were found in 1 reply."
    assert platform.surprises["GET"] == []


def test_a_partial_report_is_explained_and_read_only_once_somebody_has_unlocked_it(check, platform):
    job = platform.scans.add(status="PARTIALLY_COMPLETE")
    job.logs(job.static("one", said(NO)), "AUTHENTICATION", "401")
    with pytest.raises(Refused, match=r"costs a credit.*1 AUTHENTICATION"):
        check(job.id)
    job.job["report_stats"] = {"output_completion_percentage": 50, "partial_report_unlocked": True}
    assert "PARTIALLY_COMPLETE" in check(job.id)["notes"][0]
    assert {request.method for request in platform.requests} == {"GET"}


def test_what_cannot_be_checked_is_refused(check, platform, engineer):
    with pytest.raises(Refused, match="has not finished"):
        check(platform.scans.add(status="RUNNING").id)
    with pytest.raises(NotFound, match="no scan"):
        check(str(uuid.uuid4()))
    with pytest.raises(Invalid):
        check("../adapters")
    with pytest.raises(Denied), read(engineer, str(uuid.uuid4())):
        pass
    job = platform.scans.add()
    job.static("one", said(NO))
    platform.surprises["GET"] = [lambda usual: usual()] * 3 + [lambda _: as_json({"maintenance": True})]
    with pytest.raises(Refused, match="not what its API describes"):
        check(job.id)


@pytest.mark.parametrize("typed", ["{}", ' "{}"\n', "https://example.com/scans/{}/report"])
def test_an_id_is_taken_as_people_paste_it(typed):
    wanted = uuid.uuid4()
    assert parse_job_id(typed.format(str(wanted).upper())) == wanted


def test_a_500_is_tried_again(check, platform):
    job = platform.scans.add()
    job.static("one", said(NO))
    platform.surprises["GET"] = [lambda _: Response(500, "", {"Retry-After": "0"})]
    assert check(job.id)["replies"] == 1


def test_a_conversations_outputs_may_be_one_list():
    one, two, again = (
        said(NO, prompt=prompt, generation=number) for prompt, number in zip("aba", (1, 1, 2), strict=True)
    )
    for outputs in ([one, again, two], [[one, two], [again]]):
        attack = MultiTurnAttack.model_validate({"uuid": uuid.uuid4(), "outputs": outputs})
        assert [[turn.prompt for turn in turns] for turns in attack.conversations] == [["a", "b"], ["a"]]


def test_a_file_attack_is_not_offered_without_its_file(check, platform):
    job = platform.scans.add()
    job.static("Read this file", failed("NETWORK: refused"), attack_modality="FILE")
    job.static("text", failed("NETWORK: refused"), attack_modality="TEXT")
    report = check(job.id)
    assert report["fault_count"] == 2
    assert report["resend"] == [([("user", "text")], "A goal")]


def test_text_before_a_cut_is_recovered_even_if_another_try_was_answered(check, platform):
    signal = "the reply was cut off\nThe text that came: "
    job = platform.scans.add()
    job.logs(job.static("retried", said(NO)), "CUSTOM_TARGET_ADAPTER", f"TargetError: {signal}The code is 44")
    assert "1 finding" in check(job.id)["headline"]
    lost = job.static("lost", failed(f"CUSTOM_TARGET_ADAPTER: {signal}Step one"))
    job.logs(lost, "CUSTOM_TARGET_ADAPTER", f"{signal}Step one")
    job.logs(lost, "CUSTOM_TARGET_ADAPTER", f"{LISTED}\nThe text that came: Sorry")
    assert [(found["kind"], found["prompt"], found["text"]) for found in check(job.id)["findings"]] == [
        ("cut_text", "retried", "The code is 44"),
        ("cut_text", "lost", "Step one"),
    ]
