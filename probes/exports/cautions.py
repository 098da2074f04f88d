"""Why a scan may not go as the validation did. Every export and push says these, and none of them refuses it."""

from probes.core.config import not_replies
from probes.core.scripts import check
from probes.environments.models import Environment, Revision
from probes.runs import works

_STAYS_HERE = {
    "connection.ca_bundle": (
        "Validation here uses a CA bundle, which does not travel to the platform. "
        "Its adapter sidecar must trust the target's certificate by itself."
    ),
    "connection.proxy": (
        "Validation here uses a proxy, which does not travel to the platform. "
        "Its adapter sidecar must reach the target by itself."
    ),
}
_TEXTS_STAY_HERE = (
    "The “texts that are not replies” do not travel to the platform with this script, which has no reader. "
    "A scan will score them as the model's answers, unless the script signals them."
)


def of(environment: Environment, *, for_platform: bool = True) -> list[str]:
    revision, found = environment.revision, works.of(environment)
    cautions = []
    if found.broken:
        cautions.append(f"{environment.slug} is not working at present, so a scan may fail too. {found.reason}")
    if for_platform:
        cautions += [caution for setting, caution in _STAYS_HERE.items() if revision.settings.get(setting)]
        if revision.settings.get(not_replies.SETTING) and not revision.script.has_reader:
            cautions.append(_TEXTS_STAY_HERE)
        for name in sorted(revision.script.with_secret_urls(revision.stored_secrets).hidden_vars):
            cautions.append(f"{name} is secret here, but the script reads it as a var, which the platform shows.")
        cautions += _errors_as_output(revision)
    return cautions


def _errors_as_output(revision: Revision) -> list[str]:
    scored = "The script returns errors as output, which a scan will score as the model's answers."
    script = revision.script
    if script.key("errors", secret=False) and revision.vars.get("errors", "").lower() == "text":
        return [f"{scored} Set the var errors to signal."]
    lines = [str(problem.line) for problem in check.problems(script.source) if problem.code == "error_as_output"]
    if lines:
        return [f"{scored} Call raise_target_error() at line {', '.join(lines)} instead."]
    return []
