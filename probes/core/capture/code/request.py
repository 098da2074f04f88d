"""The code that builds one request as data."""

from collections import Counter
from typing import Any

from probes.core.capture.code import expressions
from probes.core.capture.code.expressions import Code, Quoted, call
from probes.core.capture.request import signs
from probes.core.capture.request.blueprint import Call, Role
from probes.core.capture.request.layout import (
    Basic,
    Blank,
    BodyKind,
    Elements,
    Encoded,
    Escape,
    Field,
    Members,
    Messages,
    MessageShape,
    Node,
    Place,
    Text,
)

NEW_UUID = "str(uuid.uuid4())"
_BLANKS = {Blank.CONTENT: "message.content", Blank.QUESTION: "question", Blank.ANSWER: "answer", Blank.UUID: NEW_UUID}


class RequestCode:
    """`statements` must run before the request's `url` and `arguments`. `functions` go at the top level."""

    def __init__(self, step: Call, beside: Call | None = None) -> None:
        """`beside` is the other request of the same message, with which this one shares its UUIDs."""
        self._step = step
        self._fillings = step.fillings
        self._auth = "auth" if step.name.startswith("token") else "context.auth"
        self._session = "session" if step.name == "session" else "context.session"
        fillings = [*step.fillings.values(), *(beside.fillings.values() if beside else ())]
        uses = Counter(filling.key for filling in fillings if filling.role is Role.MESSAGE_UUID)
        shared = sorted(key for key, count in uses.items() if count > 1)
        self._uuids = {key: f"message_id{number or ''}" for number, key in enumerate(shared)}
        self.statements = [f"    {name} = {NEW_UUID}" for name in self._uuids.values() if step.name != "fetch"]
        self.functions: list[str] = []
        self.url = self._url()
        self.arguments = self._arguments()

    def _url(self) -> Code:
        terms: list[Code] = [f'reader.url_in(context, "{self._step.url_key}")']
        for segment in self._step.layout.segments[self._step.url_segments :]:
            if isinstance(segment, str):
                terms.append(Quoted(f"/{segment}"))
            elif self._is_optional(segment):
                known = self._value(segment)
                terms.append(('("/" + ', self._in_path(segment), " if ", known, ' else "")'))
            elif not self._is_left_out(segment):
                terms += [Quoted("/"), self._in_path(segment)]
        return expressions.joined(terms)

    def _in_path(self, segment: Field) -> Code:
        filling = self._fillings[segment.path]
        if filling.role in (Role.CONVERSATION_UUID, Role.MESSAGE_UUID) and not filling.renewal:
            return self._value(segment)
        is_id = filling.role is not Role.PROMPT
        return call("urllib.parse.quote", self._string(segment), safe='":@="' if is_id else '""')

    def _arguments(self) -> dict[str, Code]:
        """Return the arguments by the names that httpx gives them."""
        layout = self._step.layout
        headers = self._entries(layout.headers, as_strings=True, is_header=True)
        if cookies := self._entries(layout.cookies, as_strings=True):
            headers.append(expressions.entry("Cookie", call("cookie_header", expressions.dictionary(cookies))))
        body = self._body(headers)
        query = self._form(layout.query)
        arguments: dict[str, Code] = {"headers": expressions.dictionary(headers)} if headers else {}
        return arguments | ({"params": expressions.dictionary(query)} if query else {}) | body

    def _body(self, headers: list[Code]) -> dict[str, Code]:
        kind, body = self._step.layout.body_kind, self._step.layout.body
        if kind is BodyKind.NONE:
            return {}
        if kind is BodyKind.JSON:
            return {"json": self._value(body)}
        if kind is BodyKind.TEXT or not isinstance(body, Members):
            return {"content": self._string(body)}
        if kind is BodyKind.FORM:
            return {"data": expressions.dictionary(self._form(body))}
        fields: list[Code] = [
            ("(", Quoted(name), ", (None, ", self._string(node), "))")
            for name, node in body.items
            if not self._is_left_out(node)
        ]
        self.statements += [
            expressions.statement("fields = ", expressions.listing(fields)),
            f'    form = httpx.Request("POST", reader.url_in(context, "{self._step.url_key}"), files=fields)',
        ]
        headers.append(expressions.entry("Content-Type", 'form.headers["Content-Type"]'))
        return {"content": "form.read().decode()"}

    def _form(self, members: Members) -> list[Code]:
        """A name that is repeated gets a list."""
        by_name: dict[str, list[Node]] = {}
        for name, node in members.items:
            if not self._is_left_out(node):
                by_name.setdefault(name, []).append(node)
        entries = []
        for name, nodes in by_name.items():
            if len(nodes) == 1:
                entries += self._entries(Members(((name, nodes[0]),)), as_strings=True)
            else:
                entries.append(expressions.entry(name, expressions.listing([self._string(node) for node in nodes])))
        return entries

    def _entries(self, members: Members, *, as_strings: bool = False, is_header: bool = False) -> list[Code]:
        entries: list[Code] = []
        for name, node in members.items:
            if self._is_left_out(node):
                continue
            value = self._string(node) if as_strings else self._value(node)
            if is_header and isinstance(node, Field) and not node.text.isascii():
                value = call("str.encode", value)  # httpx takes only ASCII as text
            if self._is_optional(node):
                is_number = is_header and isinstance(node, Field) and node.text.isdecimal()
                known = (self._value(node), " and ", value) if is_number else self._value(node)
                entries.append(call("**if_known", Quoted(name), known))
            else:
                entries.append(expressions.entry(name, value))
        return entries

    def _is_left_out(self, node: Node) -> bool:
        if isinstance(node, Text):
            last = node.pieces[-1]
            return isinstance(last, Field) and not last.is_inside_text and self._is_left_out(last)
        if isinstance(node, Basic):
            return self._is_left_out(node.user) and (self._is_left_out(node.password) or not node.password.text)
        return isinstance(node, Field) and self._fillings[node.path].role is Role.OMIT

    def _is_optional(self, node: Node) -> bool:
        return isinstance(node, Field) and self._fillings[node.path].is_absent_at_first

    def _value(self, node: Node) -> Code:
        match node:
            case Field():
                return self._field(node)
            case Members():
                return expressions.dictionary(self._entries(node))
            case Elements():
                return expressions.listing(self._items(node.items))
            case Encoded():
                return call("json.dumps", self._value(node.inner))
            case Basic():
                return call("basic_auth", self._string(node.user), self._string(node.password))
            case Messages():
                is_sent = not self._is_left_out(node.whole)
                earlier = [self._history(node.shape)] if is_sent else []
                return expressions.listing([*self._items(node.opening), *earlier, *self._items(node.closing)])
        return expressions.joined(
            [Quoted(piece) if isinstance(piece, str) else self._piece(piece) for piece in node.pieces]
        )

    def _items(self, nodes: tuple[Node, ...]) -> list[Code]:
        return [self._value(node) for node in nodes if not self._is_left_out(node)]

    def _piece(self, field: Field) -> Code:
        """The captured text of a piece is already escaped, as is what an answer gave in its place."""
        value = self._string(field)
        if self._fillings[field.path].role is not Role.PROMPT or field.escape is Escape.NONE:
            return value
        if field.escape is Escape.JSON:
            return call("json.dumps", value, ensure_ascii="False"), "[1:-1]"
        return call("html.escape", value), '.replace(chr(13), "&#13;")'

    def _string(self, node: Node) -> Code:
        """Return the value where only a string will do."""
        if not isinstance(node, Field):
            return self._value(node)
        filling = self._fillings[node.path]
        if filling.role is Role.OMIT:
            return Quoted("")
        if filling.role is Role.CARRIED:
            return call("str", (self._field(node), ' or ""'))
        may_be_a_number = filling.supply is not None and node.text.isdecimal()
        return call("str", self._field(node)) if may_be_a_number else self._field(node)

    def _field(self, field: Field) -> Code:
        filling = self._fillings[field.path]
        if filling.renewal and filling.role is not Role.CONVERSATION_UUID:
            return f'(context.session.get("{filling.key}") or ', self._first_value(field), ")"
        return self._first_value(field)

    def _first_value(self, field: Field) -> Code:
        filling = self._fillings[field.path]
        match filling.role:
            case Role.PROMPT:
                return "inference_input.prompt"
            case Role.VAR | Role.SECRET:
                setting = f'context.{"vars" if filling.role is Role.VAR else "secrets"}["{filling.key}"]'
                return setting if isinstance(field.value, str) else call("json.loads", setting)
            case Role.TOKEN:
                return _typed_as(field, f'{self._auth}["{filling.key}"]')
            case Role.CONVERSATION:
                return _typed_as(field, f'{self._session}["{filling.key}"]')
            case Role.RECEIPT:
                return _typed_as(field, f'receipt["{filling.key}"]')
            case Role.CARRIED | Role.CONVERSATION_UUID:
                return f'{self._session}["{filling.key}"]'
            case Role.MESSAGE_UUID:
                return self._uuids.get(filling.key, NEW_UUID)
            case Role.NOW:
                return _now(field.value)
        return expressions.constant(field.value)

    def _history(self, shape: MessageShape) -> Code:
        if shape.assistant is None:
            loop = " for question, answer in exchanges(inference_input.previous_messages)]"
            return "*[", _shaped(shape.user, shape), loop
        loop = " for message in inference_input.previous_messages]"
        if isinstance(shape.user, dict) and shape.user.get("role") == "user":
            is_plain = shape.assistant == shape.user | {"role": "assistant"}
            if is_plain and len(shape.user) == 2 and shape.user.get("content") is Blank.CONTENT:
                return '*[{"role": message.role, "content": message.content}', loop
        name = f"history_item{len(self.functions) or ''}"
        lines = [
            f"def {name}(message):",
            '    if message.role == "user":',
            expressions.statement("return ", _shaped(shape.user, shape), indent=8),
            expressions.statement("return ", _shaped(shape.assistant, shape)),
        ]
        self.functions.append("\n".join(lines) + "\n")
        return f"*[{name}(message)", loop


def _typed_as(field: Field, code: str) -> Code:
    """An answer may give as a number what a JSON body sends as text."""
    is_number_as_text = field.place is Place.BODY and isinstance(field.value, str) and field.text.isdecimal()
    return call("str", code) if is_number_as_text and not field.is_inside_text else code


def _shaped(value: Any, shape: MessageShape) -> Code:
    if isinstance(value, dict):
        return expressions.dictionary([expressions.entry(key, _shaped(item, shape)) for key, item in value.items()])
    if isinstance(value, list):
        return expressions.listing([_shaped(item, shape) for item in value])
    if isinstance(value, Blank):
        return _now(shape.sample_time) if value is Blank.TIME else _BLANKS[value]
    return expressions.constant(value)


def _now(sample: Any) -> str:
    """Return the present time in the form of the captured one."""
    text = str(sample)
    if not signs.is_a_time("", sample) or "T" in text:
        now = 'datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")'
        return now if "T" in text and not text.endswith("Z") else f'{now}.replace("+00:00", "Z")'
    number = "time.time()" if "." in text else "int(time.time() * 1000)" if len(text) == 13 else "int(time.time())"
    return f"str({number})" if isinstance(sample, str) else number
