"""The adapter script that is written for a blueprint."""

import ast
import textwrap

from probes.core.capture.code import expressions, socket_call
from probes.core.capture.code.expressions import Code, Quoted, call, statement
from probes.core.capture.code.helpers import HELPERS, SEND_WITH_OWN_CLIENT, tls_context
from probes.core.capture.code.request import NEW_UUID, RequestCode
from probes.core.capture.request import lifetimes, signs
from probes.core.capture.request.blueprint import Blueprint, Call, Filling, Role, Wait
from probes.core.capture.request.layout import Field
from probes.core.capture.request.supplies import Origin, Supply
from probes.core.reader.place import Reply
from probes.core.scripts import assembly

_MODULES = (
    *("base64", "datetime", "html", "json", "pathlib", "re", "ssl"),
    *("tempfile", "time", "types", "urllib.parse", "uuid"),
)
_PACKAGES = ("httpx", "websockets.exceptions", "websockets.sync.client")
_OUTPUT = "reader.output(context, response, REPLY)"
_WHOLE_RESPONSE = "reader.check_status(context, response) or response.text"
_RUNTIME_NAMES = {"json": "json_body", "content": "data"}


def script(
    blueprint: Blueprint, reply: Reply | None, *, client_certificate: bool = False, private_ca: bool = False
) -> str:
    """Without a `reply`, the script's output is the whole response."""
    has_own_client = client_certificate or private_ca
    functions = [
        _authenticate(blueprint),
        _session_pre_process(blueprint),
        *(
            _socket_chat(blueprint, knows_reply=reply is not None, has_own_client=has_own_client)
            if blueprint.chat.sends
            else _chat(blueprint, _WHOLE_RESPONSE if reply is None else _OUTPUT, has_own_client=has_own_client)
        ),
    ]
    helpers = dict(HELPERS)
    if has_own_client:
        helpers["send"] = SEND_WITH_OWN_CLIENT
        helpers["tls_context"] = tls_context(client_certificate=client_certificate, private_ca=private_ca)
    functions = [function for function in functions if function]
    functions += _called(helpers, functions)
    names = _names("\n".join(functions))
    modules = [module for module in _MODULES if module.partition(".")[0] in names]
    imports = "".join(f"import {module}\n" for module in modules)
    if "Any" in names:
        imports += "from typing import Any\n"
    if packages := [package for package in _PACKAGES if package.partition(".")[0] in names]:
        imports += "\n" + "".join(f"import {package}\n" for package in packages)
    variables = [*blueprint.vars, *(["ca_bundle"] if has_own_client else [])]
    secrets = [*blueprint.secrets, *(["client_cert", "client_key"] if client_certificate else [])]
    heading = f"{_docstring(variables, secrets)}\n\n{imports}".rstrip() + "\n"
    described = [] if reply is None else [statement("REPLY = ", expressions.constant(dict(reply)), indent=0)]
    return assembly.with_reader("\n\n".join([heading, *functions, *described]), (reply or {}).get("dialect", ""))


def _docstring(variables: list[str], secrets: list[str]) -> str:
    lines = ['"""Custom target adapter, made by ClippyOps from a captured request.', ""]
    for title, names in (("Vars", variables), ("Secrets", secrets)):
        lines += textwrap.wrap(f"{title}: {', '.join(names) or 'none'}", expressions.WIDTH, subsequent_indent="    ")
    return "\n".join([*lines, '"""'])


def _called(helpers: dict[str, str], functions: list[str]) -> list[str]:
    """Return the helpers that the functions call, and those that they call in turn."""
    names = _names("\n".join(functions))
    direct = [helpers[name] for name in helpers if name in names]
    rest = {name: text for name, text in helpers.items() if name not in names}
    return direct + _called(rest, direct) if direct else []


def _names(code: str) -> set[str]:
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _function(signature: str, lines: list[str]) -> str:
    return "\n".join([f"def {signature}:", *lines]) + "\n"


def _filled(blueprint: Blueprint, role: Role) -> dict[str, tuple[Field, Filling]]:
    """Return the first field that reads each key of this role."""
    found: dict[str, tuple[Field, Filling]] = {}
    for step in blueprint.calls:
        for each in step.layout.fields():
            if (filling := step.fillings[each.path]).role is role:
                found.setdefault(filling.key, (each, filling))
    return found


def _authenticate(blueprint: Blueprint) -> str:
    tokens = _filled(blueprint, Role.TOKEN)
    if not tokens:
        return ""
    lines = ["    auth = {}"]
    steps = [step for step in blueprint.calls if step.name.startswith("token")]
    has_ttl = False
    for step in steps:
        supplied = [(field, filling) for field, filling in tokens.values() if filling.supplier == step.name]
        lines += [*_sending(RequestCode(step), step), "    reader.check_sign_in(context, response)"]
        lines += [_keeping("auth", filling, "raise_auth_error") for _, filling in supplied]
        known = [life for field, filling in supplied if (life := _ttl(field, filling))]
        if known:
            each = [*(["ttl"] if has_ttl else []), *dict.fromkeys(known)]
            lines.append(statement("ttl = ", each[0] if len(each) == 1 else call("min", *each)))
            has_ttl = True
    if not has_ttl:
        lines.append("    # The capture does not say how long this lasts. A refusal renews it sooner.")
    ttl = "ttl" if has_ttl else "300"
    return _function("authenticate(context)", [*lines, f"    return AuthResult(ttl={ttl}, data=auth)"])


def _ttl(field: Field, filling: Filling) -> Code | None:
    if (supply := filling.supply) is None:
        return None
    if lifetime := _lifetime(field, filling, supply):
        return call("ttl_for", lifetime)
    seconds = lifetimes.cookie_seconds(supply)
    if seconds is None:
        return None
    return f"{seconds} - 30" if seconds >= 60 else str(seconds // 2)  # a little early, as in `ttl_for`


def _lifetime(field: Field, filling: Filling, supply: Supply) -> Code | None:
    """Return code for the seconds that a token lasts, if the capture shows where to find them."""
    if stated := lifetimes.stated_seconds(supply):
        return call("find_value", "response", *map(expressions.constant, stated[0]))
    if lifetimes.jwt_expiry(field.text):
        return f'seconds_until(jwt_expiry(auth["{filling.key}"]))'
    if end := lifetimes.stated_end(supply):
        return call("seconds_until", call("find_value", "response", *map(expressions.constant, end[0])))
    return None


def _session_pre_process(blueprint: Blueprint) -> str:
    entries = [expressions.entry(key, NEW_UUID) for key in _filled(blueprint, Role.CONVERSATION_UUID)]
    for key, (_, filling) in _filled(blueprint, Role.CARRIED).items():
        is_uuid = isinstance(filling.first, str) and signs.UUID.fullmatch(filling.first)
        entries.append(expressions.entry(key, NEW_UUID if is_uuid else expressions.constant(filling.first)))
    step = blueprint.call("session")
    if step is None:
        result = call("SessionPreProcessResult", session_state=expressions.dictionary(entries))
        is_needed = entries or any(filling.renewal for filling in blueprint.chat_call.fillings.values())
        return _function("session_pre_process(context)", [statement("return ", result)]) if is_needed else ""
    lines = [statement("session = ", expressions.dictionary(entries)), *_sending(RequestCode(step), step)]
    if step.redirects:
        lines += ["    if response.status_code >= 400:", "        reader.check_session(context, response)"]
    else:
        lines.append("    reader.check_session(context, response)")
    for _, filling in _filled(blueprint, Role.CONVERSATION).values():
        lines.append(_keeping("session", filling, "raise_target_error"))
    lines.append("    return SessionPreProcessResult(session_state=session)")
    return _function("session_pre_process(context)", lines)


def _chat(blueprint: Blueprint, output: str, *, has_own_client: bool) -> list[str]:
    step, fetch = blueprint.chat_call, blueprint.call("fetch")
    request = RequestCode(step, fetch)
    if fetch and blueprint.wait:
        lines = [*_sending(request, step), *_fetching(blueprint, fetch, blueprint.wait, output)]
        return [_function("call_target(context, inference_input)", lines), *request.functions]
    if has_own_client:
        lines = [*_sending(request, step), *_reading(blueprint, output, "CallTargetResult")]
        return [_function("call_target(context, inference_input)", lines), *request.functions]
    arguments = {_RUNTIME_NAMES.get(name, name): code for name, code in request.arguments.items()}
    described = call("PreProcessResult", url=request.url, method=Quoted(step.layout.method), **arguments)
    return [
        _function("pre_process(context, inference_input)", [*request.statements, statement("return ", described)]),
        _function("post_process(context, response)", _reading(blueprint, output, "PostProcessResult")),
        *request.functions,
    ]


def _socket_chat(blueprint: Blueprint, *, knows_reply: bool, has_own_client: bool) -> list[str]:
    request = RequestCode(blueprint.calls[-1])
    lines = [
        *socket_call.sending(request, knows_reply=knows_reply, has_own_tls=has_own_client),
        *_reading(blueprint, socket_call.OUTPUT if knows_reply else socket_call.WHOLE_RESPONSE, "response.result"),
    ]
    hook = _function("call_target(context, inference_input)", lines)
    return [hook, *request.functions, *socket_call.definitions(blueprint.chat.sends)]


def _sending(request: RequestCode, step: Call) -> list[str]:
    sent = call("send", "context", Quoted(step.layout.method), request.url, **request.arguments)
    return [*request.statements, statement("response = ", sent)]


def _fetching(blueprint: Blueprint, fetch: Call, wait: Wait, output: str) -> list[str]:
    """The lines that follow the sending of the prompt, where that is answered with a receipt."""
    carrying, request = _carrying(blueprint), RequestCode(fetch, blueprint.chat_call)
    lines = ["    reader.check_receipt(context, response)", *carrying]
    if ids := _filled(blueprint, Role.RECEIPT):
        lines += ["    receipt = {}", *(_keeping("receipt", each, "raise_target_error") for _, each in ids.values())]
    ask = call("send", "context", Quoted(fetch.layout.method), request.url, **request.arguments)
    waiting = {"ready": expressions.constant(wait.ready)}
    waiting |= {"not_yet": expressions.constant(wait.not_yet)} if wait.not_yet else {}
    lines += [
        *request.statements,
        statement("response = ", call("reader.fetched", "context", ("lambda: ", ask), **waiting)),
    ]
    return [*lines, f"    return CallTargetResult(output={output}{', session_state=session' if carrying else ''})"]


def _reading(blueprint: Blueprint, output: str, result: str) -> list[str]:
    if not (carrying := _carrying(blueprint)):
        return [f"    return {result}(output={output})"]
    return [f"    output = {output}", *carrying, f"    return {result}(output=output, session_state=session)"]


def _carrying(blueprint: Blueprint) -> list[str]:
    """The lines that keep what the answer to the prompt brings for the next turn."""
    fillings = blueprint.chat_call.fillings.values()
    supplies = {each.key: each.supply if each.role is Role.CARRIED else each.renewal for each in fillings}
    lines = [
        statement(f'session["{key}"] = ', _finding(supply), f' or session.get("{key}")')
        for key, supply in supplies.items()
        if supply
    ]
    return ["    session = dict(context.session)", *lines] if lines else []


def _keeping(state: str, filling: Filling, signal: str) -> str:
    found = _finding(filling.supply) if filling.supply else "None"
    return statement(f'{state}["{filling.key}"] = ', call("required", found, Quoted(filling.key), signal))


def _finding(supply: Supply) -> Code:
    found: Code
    match supply.origin:
        case Origin.JSON:
            found = call("find_value", "response", *map(expressions.constant, supply.path))
        case Origin.HEADER:
            found = call("find_header", "response", Quoted(supply.name))
        case Origin.COOKIE:
            found = call("find_cookie", "response", Quoted(supply.name))
        case Origin.PAGE:
            found = call("find_between", "response", Quoted(supply.name), Quoted(supply.end))
        case Origin.TEXT:
            found = "find_word(response)"
    if supply.piece is not None:
        return call("url_piece", found, str(supply.piece))
    if supply.prefix:
        return call("str", (found, ' or ""')), call(".removeprefix", Quoted(supply.prefix))
    return call("urllib.parse.unquote", found) if supply.is_quoted else found
