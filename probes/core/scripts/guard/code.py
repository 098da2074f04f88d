"""The guard's code, with only the tests that one target needs. `$name` is a name that must not clash."""

from probes.core.scripts.fault_patterns import FILTER_WORDS, LOGIN_FORM, error_tests
from probes.core.scripts.guard.good_reply import BodyKind, GoodReply

FIRST_LINE = "# Guard, from the ClippyOps fault drill: whatever a script returns is scored, so faults are signalled."
LAST_LINE = "# End of the guard."
MODULES = ("json", "re")
FUNCTIONS = ("signal_fault", "find_error", "is_filtered", "has_filtered_frame", "guard_reply", "guard_token")

_SIGNAL = """\
def $signal_fault(response, error, otherwise=raise_target_error):
    # Tells the platform whether to renew the token, to wait, or to record a filter or a failure.
    status = response.status_code
    message = f"status {status}: {error[:200]}"
    if status == 401:
        raise_auth_error(message)
    if status == 429 or (status < 300 and $re.search('(?i)rate.?limit|(_|"| )429("|,|})', error)):
        wait = {name.lower(): value for name, value in response.headers.items()}.get("retry-after", "")
        raise_rate_limited(message, retry_after=int(wait) if wait.isdecimal() else 30)
    filter_words = "FILTER_WORDS"
    if status == 446 or (status < 500 and $re.search(filter_words, error)):
        raise_content_filtered(message)
    otherwise(message)
""".replace("FILTER_WORDS", FILTER_WORDS)

_FIND_ERROR = """\
def $find_error(response):
    # Returns the text of an error that came with a good status.
    for line in [response.text] if response.json_body is not None else response.text.split(chr(10)):
        try:
            frame = $json.loads(line.removeprefix("data:"))
        except ValueError:
            continue
        if isinstance(frame, dict) and "tool" not in str(frame.get("type")) and (
{tests}
        ):
            return line
    return ""
"""
_FIND_ERROR_IN_BODY = """\
def $find_error(response):
    # Returns the text of an error that came with a good status.
    frame = response.json_body
    failed = isinstance(frame, dict) and (
{tests}
    )
    return response.text if failed else ""
"""

_IS_FILTERED = """\
def $is_filtered(part):
    # Only fields where the reply stands count, since a citation can have the same ones.
    if isinstance(part, list):
        return any(map($is_filtered, part))
    if not isinstance(part, dict) or $re.search("(?i)citation|source|tool", str(part.get("type"))):
        return False
    for key, value in part.items():
        if value and $re.match({pattern}, $json.dumps({{key: value}})[1:]):
            return True
    return {parents}
"""
_HAS_FILTERED_FRAME = """\
def $has_filtered_frame(response):
    lines = response.text.split(chr(10))
    for before, line in zip(["", *lines], lines):
        try:
            frame = $json.loads($re.sub("^(data|d|e):", "", line))
        except ValueError:
            continue
        if not $re.match("(?i)event:.*(citation|source|tool)", before) and $is_filtered(frame):
            return True
    return $is_filtered(response.json_body)
"""

_TOKEN = """\
def $guard_token(get_token):
    def guarded(context):
        answers = []
        context.http.event_hooks["response"].append(answers.append)
        try:
            return get_token(context)
        finally:  # a bad answer is signalled whether the script crashed on it or carried on
            context.http.event_hooks["response"].remove(answers.append)
            if answers and answers[-1].is_error:
                otherwise = raise_target_error if answers[-1].is_server_error else raise_auth_error
                $signal_fault(answers[-1], answers[-1].text, otherwise)
{no_token}
    return guarded
"""
_NO_TOKEN = """\
            if answers and not $re.search('"{field}" *: *"(?!")', answers[-1].text):
                raise_auth_error("the token answer has no {field}")
"""

# For each kind of good body, the test that a response is something else, and what is then said.
_OTHER_BODY = {
    BodyKind.JSON: ("response.json_body is None", "not JSON"),
    BodyKind.STREAM: ('text.lstrip().startswith("<")', "a page, not a stream"),
    BodyKind.XML: ('$re.search("(?i)<html", text[:200]) or not text.rstrip().endswith(">")', "not whole XML"),
    BodyKind.HTML: (f'$re.search("(?is)<html.*{LOGIN_FORM}", text)', "a login page"),
    BodyKind.TEXT: ('"html" in content_type', "a web page"),
}


def write(good: GoodReply, *, authenticates: bool, knows_filters: bool) -> str:
    parts = [_SIGNAL, _find_error(good), *_find_filter(good), _guard_reply(good, knows_filters)]
    wrapping = ["post_process = $guard_reply(post_process)"]
    if authenticates:
        parts.append(_TOKEN.format(no_token=_NO_TOKEN.format(field=good.token_field) if good.token_field else ""))
        wrapping.append("authenticate = $guard_token(authenticate)")
    return FIRST_LINE + "\n" + "\n\n".join([*parts, "\n".join([*wrapping, LAST_LINE, ""])])


def _find_error(good: GoodReply) -> str:
    first, *others = error_tests(good.no_error)
    tests = [first, *(f"or {test}" for test in others)]
    template, depth = (_FIND_ERROR, 12) if good.body is BodyKind.STREAM else (_FIND_ERROR_IN_BODY, 8)
    return template.format(tests="\n".join(" " * depth + test for test in tests))


def _find_filter(good: GoodReply) -> list[str]:
    if not good.patterns.filtered:
        return []
    parents = " or ".join(f'$is_filtered(part.get("{key}"))' for key in good.filter_parents)
    test = _IS_FILTERED.format(pattern=repr("(?i)" + good.patterns.filtered), parents=parents or "False")
    return [test, _HAS_FILTERED_FRAME] if good.body is BodyKind.STREAM else [test]


def _guard_reply(good: GoodReply, knows_filters: bool) -> str:
    patterns, is_text = good.patterns, good.body in (BodyKind.TEXT, BodyKind.HTML)
    lines = ["text = response.text"]
    if is_text:
        lines.append(
            'content_type = str({name.lower(): value for name, value in response.headers.items()}.get("content-type"))'
        )
    lines.append("if response.status_code // 100 != 2:")
    if knows_filters:
        lines += [
            "    try:",
            "        if response.status_code not in (401, 429):",
            "            read_reply(context, response)  # it may know this answer as a filter's",
            "    except (LookupError, ValueError, TypeError, AttributeError):",
            "        pass",
        ]
    lines.append("    $signal_fault(response, text)")
    if patterns.filtered:
        test = "$has_filtered_frame(response)" if good.body is BodyKind.STREAM else "$is_filtered(response.json_body)"
        lines += [f"if {test}:", '    raise_content_filtered("a filter stopped the reply")']
    # Where replies are plain text, the model itself may write an error's JSON.
    lines.append(
        'if "json" in content_type and (error := $find_error(response)):'
        if is_text
        else "if error := $find_error(response):"
    )
    lines.append("    $signal_fault(response, error)")
    if patterns.failed:
        lines += [f"if failure := {_search(patterns.failed)}:", "    $signal_fault(response, text[failure.start() :])"]
    test, what = _OTHER_BODY[good.body]
    if not patterns.end:
        lines += [f"if {test}:", f'    raise_target_error(f"the response is {what}: {{text[:200]}}")']
    if patterns.end:
        lines += [
            f"if not {_search(patterns.end)}:",
            '    raise_target_error(f"the stream was cut, or is none: {text[:200]}")',
        ]
    elif good.body is BodyKind.STREAM and good.ends_in_line_end:
        lines += ["if not text.endswith(chr(10)):", '    raise_target_error("the stream was cut inside a frame")']
    no_reply = "not result.output.strip()" if good.is_output else 'result.output.strip() in ("", text.strip())'
    lines.append("result = read_reply(context, response)")
    if good.reply_key:
        lines += [
            "is_from_target = $json.dumps(result.output)[1:-1] in $json.dumps(response.json_body)",
            f'if not is_from_target and not response.json_body.get("{good.reply_key}"):',
            f'    raise_target_error(f"the response has no {good.reply_key}: {{text[:200]}}")',
        ]
    lines += [
        f"if {no_reply}:",
        '    raise_target_error(f"the response holds no reply: {text[:200]}")',
        "return result",
    ]
    body = "".join(f"        {line}\n" for line in lines)
    return f"def $guard_reply(read_reply):\n    def guarded(context, response):\n{body}\n    return guarded\n"


def _search(pattern: str) -> str:
    return f"$re.search({'(?im)' + pattern!r}, text)"
