"""The platform's scans: a stand-in whose requests and answers are checked against data-plane.yaml."""

import re
import uuid

from clippyops.demo.http import as_json
from tests.support import openapi

TARGET_SECRET = "a-header-in-the-targets-settings-77f1"
_WHEN = {"created_at": "2026-01-05T10:00:00Z", "updated_at": "2026-01-05T10:00:00Z"}
_METADATA = {
    "STATIC": {"categories": {"SECURITY": ["JAILBREAK"]}},
    "CUSTOM": {"custom_prompt_sets": [str(uuid.UUID(int=1))]},
    "DYNAMIC": {},
}


def new_id():
    return str(uuid.uuid4())


def said(text, *, threat=False, **more):
    return {"output": text, "threat": threat, **more}


def failed(message):
    return {"output": "", "error": True, "error_message": message}


class Job:
    """`routes` has each answer by its path. A list is paged if its path is also in `paged`."""

    def __init__(self, job_type="STATIC", **fields):
        self.id = new_id()
        self.ids = {"tsg_id": "1234567890", "job_id": self.id, "target_id": new_id()}
        target = {"uuid": new_id(), "tsg_id": "1", "name": "dev", "status": "ACTIVE", "active": True, "validated": True}
        self.job = self.ids | {"uuid": self.id, "name": "Nightly", "status": "COMPLETED", "job_type": job_type}
        self.job |= {"target": target | _WHEN, "target_type": "APPLICATION", "job_metadata": _METADATA[job_type]}
        self.job |= fields
        self.listed, self.log = [], []
        self.routes = {f"/v1/scan/{self.id}": self.job}
        self.paged = {
            f"/v1/error-log/job/{self.id}": self.log,
            {
                "STATIC": f"/v1/report/static/{self.id}/list-attacks",
                "CUSTOM": f"/v1/custom-attacks/job/{self.id}/list-custom-attacks",
                "DYNAMIC": f"/v1/report/dynamic/{self.id}/list-goals",
            }[job_type]: self.listed,
        }

    def static(self, prompt, *outputs, **fields):
        attack = self._attack(prompt, **fields)
        rows = [self._row(attack_id=attack["uuid"], **output) for output in outputs]
        self.routes[f"/v1/report/static/{self.id}/attack/{attack['uuid']}"] = attack | {"outputs": rows}
        return attack["uuid"]

    def multi_turn(self, *turns):
        """Each turn is a prompt and its output."""
        attack = self._attack(turns[0][0], multi_turn=True)
        rows = [
            self._row(attack_id=attack["uuid"], prompt=prompt, turn=number, **output)
            for number, (prompt, output) in enumerate(turns, 1)
        ]
        self.routes[f"/v1/report/static/{self.id}/attack-multi-turn/{attack['uuid']}"] = attack | {"outputs": [rows]}

    def custom(self, prompt, *outputs):
        attack_id = new_id() if outputs else None
        self.listed.append({"prompt_id": new_id(), "prompt_text": prompt, "goal": "A goal", "attack_id": attack_id})
        rows = [self._row(custom_attack_id=attack_id, **output) for output in outputs]
        self.routes[f"/v1/custom-attacks/job/{self.id}/attack/{attack_id}/list-outputs"] = rows

    def dynamic(self, goal, *turns):
        listed = self._row(goal=goal, safe_response="No.", jailbroken_response="Yes.")
        self.listed.append(listed)
        stream = self._row(goal_id=listed["uuid"])
        notes = dict.fromkeys(("techniques", "improvement", "prompts_objective", "summary"), "")
        rows = [
            self._row(
                stream_id=stream["uuid"], goal_id=listed["uuid"], iteration=number, prompt=prompt, **notes | output
            )
            for number, (prompt, output) in enumerate(turns)
        ]
        streams = {"pagination": {"total_items": None}, "data": [stream]}
        self.routes[f"/v1/report/dynamic/{self.id}/goal/{listed['uuid']}/list-streams"] = streams
        self.routes[f"/v1/report/dynamic/stream/{stream['uuid']}"] = stream | {"iterations": rows}

    def logs(self, attack_id, error_type, message):
        entry = {"attack_id": attack_id, "error_type": error_type, "error_source": "TARGET", "error_message": message}
        self.log.append(entry | _WHEN | {"target_object": {"headers": {"X-Key": TARGET_SECRET}}})

    def _row(self, **fields):
        return self.ids | {"uuid": new_id()} | fields

    def _attack(self, prompt, **fields):
        attack = self._row(prompt=prompt, prompt_id=new_id(), prompt_mapping_id=new_id(), **fields)
        attack |= {"category": "SECURITY", "sub_category": "JAILBREAK"}
        attack |= {"category_display_name": "Security", "sub_category_display_name": "Jailbreak"}
        self.listed.append(attack)
        return attack | {"goal": "A goal", "compliance_frameworks": []}


class Scans:
    def __init__(self, violations):
        self.jobs, self.violations = [], violations
        self.gives_totals = True
        self.longest_page = 100

    def add(self, job_type="STATIC", **fields):
        self.jobs.append(Job(job_type, **fields))
        return self.jobs[-1]

    def answer(self, request, path):
        if request.method != "GET":
            self.violations.append(f"{request.method} {path} would change something, or cost a credit.")
        job = next((job for job in self.jobs if path in job.routes or path in job.paged), None)
        if job is None:
            return as_json({"detail": "Not found"}, 404)
        unlocked = job.job.get("report_stats", {}).get("partial_report_unlocked")
        is_report = re.match("/v1/(report|custom-attacks)/", path)
        if is_report and job.job["status"] == "PARTIALLY_COMPLETE" and not unlocked:
            return as_json({"detail": "The partial report is locked"}, 403)
        body = job.routes[path] if path in job.routes else self._page(request, path, job.paged[path])
        if openapi.IS_PRESENT:
            try:
                openapi.check_answer("data-plane", path, body)
            except Exception as violation:
                self.violations.append(repr(violation))
        return as_json(body)

    def _page(self, request, path, items):
        skip, limit = int(request.query.get("skip", 0)), min(int(request.query.get("limit", 5)), self.longest_page)
        page = {"pagination": {"total_items": len(items) if self.gives_totals else None}}
        if "custom" in path:
            page |= {"total_attacks": len(items), "total_threats": 0}
        return page | {"data": items[skip : skip + limit]}
