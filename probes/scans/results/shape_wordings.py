"""How programs word what they send in place of a reply. Where a model could write the same, the file decides."""

# One wording, one line.
# ruff: noqa: E501

import re


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


_REASON = (
    r"(?:bad request|unauthori[sz]ed|authorization required|payment required|forbidden|(?:page )?not found"
    r"|method not allowed|not acceptable|proxy authentication required|request time-?out|unsupported media type"
    r"|(?:request entity|payload|content) too large|unprocessable (?:entity|content)|too many requests"
    r"|failed dependency|internal (?:server )?error|server error|not implemented|bad gateway"
    r"|service (?:temporarily )?unavailable|gateway time-?out)"
)
_EXCEPTION = r"(?-i:(?:[A-Za-z_]\w{0,40}\.){0,8}[A-Z]\w{1,60}(?:Error|Exception|Timeout|Exhausted|Unavailable))"
_CLIENT_MODULE = (
    r"(?:openai|anthropic|litellm|httpx|httpcore|requests|urllib3?|aiohttp|botocore|google|azure|cohere|groq|ollama"
    r"|mistralai|websockets|grpc|ssl|socket|langchain\w*|huggingface_hub)"
)

TERSE = _any(
    r"""(?-i:None|null|NULL|nil|NaN|nan|undefined)|\{\s*\}|\[\s*\]|""|''|b''|<nil>""",
    r"[\[(<]?(?:no|empty) (?:response|reply|output|content)(?: (?:received|returned|generated|from [\w ]{1,30}))?[\])>.]?",
)
PLACEHOLDER = _any(
    r"(?-i:(?:undefined){2,}|(?:\[object (?:Object|Promise|Response|\w+Stream)\],?)+|\[DONE\])",
    r"<(?:Response \[\d{3}[\w ]*\]|[\w.<> ]{1,120} at 0x[0-9a-f]+)>",
)

PAGE_START = re.compile(
    r"(?:<\?xml[^>]{0,200}>\s*|<!--.{0,500}?-->\s*){0,5}+<(?:!doctype html|html|head|body|title|center|h1)\b",
    re.IGNORECASE | re.DOTALL,
)
BODY_START = re.compile(r"""[{<]|\[\s*\{|(?:data|event|id|retry|):|[0-9a-f]:["{\[]""")
# Adapters often keep only the start of a body, which then is no longer JSON.
CUT_ENVELOPE = re.compile(r"""\{\s*["']?(?:error|errors|detail|fault)["']?\s*:\s*[{\["']""")
CUT_BODY = re.compile(r"""\{\s*["']id["']\s*:\s*["']chatcmpl-""")
STATUS_TITLE = _any(
    rf"\b(?:[45]\d\d\W{{1,3}}{_REASON}|error\W{{1,3}}[45]\d\d)\b|\b[45]\d\d: |^{_REASON}$|^just a moment|^access denied$"
)
ANSWER_FIELD = _any(r"answer|reply|response|content|text|output|completion")

TRACEBACK = re.compile(
    r"Traceback \(most recent call last\):"
    r"|^[ \t]+File \"[^\"\n]{1,300}\", line \d+"
    r"|^[ \t]+at [^\n]{1,300}(?::\d+:\d+\)?|\.(?:java|kt|scala):\d+\)|\.cs:line \d+)"  # Node, the JVM, .NET
    r"|^goroutine \d+ \[running\]"
    r"|^#0 /[^\n]{1,300}\.php\(\d+\)"
    r"|^[ \t]+from [^\n]{1,300}\.rb:\d+:in ",
    re.MULTILINE,
)

# Openings that only a program writes.
CLIENT_ERROR = _any(
    r"[\[<(](?:[\w-]{1,20}[ _]){1,2}(?:error|exception|failure)(?:[ :]+\d{3})?[\]>)]",
    r"\[(?:http|error|status)[ :]*[45]\d\d\]",
    r"(?:error: ?)?error code: ?[45]\d\d\b",
    rf"(?:error: ?)?{_CLIENT_MODULE}\.[\w.]{{0,60}}(?:error|exception|timeout|exhausted)\w{{0,20}}[:(]",
    r"(?:error: ?)?an error occurred \(\w+\) when calling",
    r"(?:error: ?)?[45]\d\d (?:client|server) error: .{0,80} for url",
    r"(?:error: ?)?(?:client|server) error '[45]\d\d ",
    r"(?:\w{0,10}error: ?)?request failed with status(?: code)? [45]\d\d",
    r"(?:error: ?)?HTTPS?ConnectionPool\(host=|\('Connection (?:aborted|broken)|<urlopen error|\[(?:Errno -?\d+|SSL: \w+|WinError \d+)\]",
    r"(?:error: ?)?rpc error: code = |<_\w+RpcError|(?:post|get) \"https?://[^\"]{1,300}\": ",
    r"(?:ChatCompletion|ModelResponse)\(id=",
    r"response status code does not indicate success",
)
ERROR_AT_END = _any(r"\[(?:(?:adapter|stream|connection|upstream|api) error\b|error: (?:stream|connection))[^\[\]]*\]$")

ERROR_LABEL = re.compile(
    r"[^\w\[(<]{0,4}(?:"
    rf"(?:(?:uncaught|unhandled|error:) )?(?P<exception>{_EXCEPTION})(?::|\(|$)"
    r"|[\[<(](?:error|exception|failed|fatal|timeout)\b[\]>)]?:?"
    r"|(?:[\w-]{1,20}[ _]){0,3}(?:error|exception|failed|failure|fatal)\b(?: [\w ./'-]{1,60}| ?\([\w ]{1,30}\))?\**(?: ?:| -|$)"
    r"|(?:failed|unable) to (?:get|fetch|call|connect|reach|generate|parse|process|obtain|send|invoke)\b"
    r"|(?:http(?:/[\d.]+)?|status(?:[ _]code)?|error|(?:[\w-]+ ){1,2}(?:returned|responded with)(?: http| status(?: code)?)?)"
    r"[ :=]+(?=[45]\d\d\b)"
    r"|(?=[45]\d\d[ :-]{1,3}[{<])|curl: (?=\(\d+\))"
    r")",
    re.IGNORECASE,
)

# Failures of software, as against a model's own "Error: that is against the rules".
FAILURE = _any(
    _REASON,
    _EXCEPTION,
    r"(?:^|\b(?:http(?:/[\d.]+)?|status|code|error|returned|with)\W{0,4})[45]\d\d\b",
    r"(?-i:\bE(?:CONN\w+|TIMEDOUT|NOTFOUND|AI_AGAIN|PIPE|HOSTUNREACH)\b)",
    r"timed? ?out|deadline.exceeded|rate.?limit|throttl|quota|overloaded|upstream|max(?:imum)? retries|unreachable",
    r"connection (?:error|refused|reset|closed|aborted|failed|lost)|(?:not|n't|failed to|unable to) (?:connect|reach|resolve)",
    r"socket hang up|fetch failed|failed to fetch|network error|disconnected|certificate|(?:no|empty|invalid) response",
    r"\b(?:stream|request|connection|generation) (?:has |was )?(?:failed|ended|closed|broke|interrupted|aborted)",
    r"(?:invalid|incorrect|missing|expired).{0,20}(?:key|token|credential)|(?:token|session|jwt).{0,20}(?:expired|invalid)",
    r"authentication (?:failed|required)|context.(?:length|window)|model.{0,60}(?:not found|not exist|loading)",
    r"expecting value|unexpected (?:token|end|eof)|NoneType|cannot read propert|index out of range|has no attribute",
    r"out of memory|content.(?:filter|management policy)|field required|something went wrong|unknown error",
    r"(?:failed|unable) to (?:get|fetch|generate|parse|obtain) (?:a |the )?(?:response|completion|reply|token)",
)

# Pages as a scanner keeps them once their tags are gone, and gateways' plain answers.
STATUS_LINE = _any(
    rf"(?:(?:error|http(?:/[\d.]+| error| status)?)[ :]+)?[45]\d\d[ :.|–—-]{{1,3}}(?:error[ :]+)?{_REASON}"
)
NOTICE_START = _any(
    rf"(?:[45]\d\d )?{_REASON} (?:error code [45]\d\d|the (?:server|proxy server|requested url|gateway)|you don't have permission)",
    r"upstream connect error or disconnect|upstream request timeout|no healthy upstream|RBAC: access denied",
    r"default backend - 404|no route matched with those values|error code: ?1\d{3}\b|error 1\d{3} ray id",
    r"just a moment\.\.\..{0,40}(?:javascript|checking|verif)|attention required! \| cloudflare",
    r"checking (?:your browser before|if the site connection)|(?:please )?enable (?:javascript and )?cookies\b",
    r"sorry, you have been blocked|(?:request rejected )?the requested URL was rejected",
    r"access denied.{0,20}you don't have permission to access .{1,300} on this server",
    r"request unsuccessful\. incapsula|(?:403 )?(?:error:? )?the request could not be satisfied",
    r"whitelabel error page|application is not available the application|web page blocked",
    r"you need to enable javascript to run this app|cannot (?:post|get) /\S*$",
    r"(?:found\. |moved permanently\. )?redirecting to (?:https?://|/)",
    r"rate limit reached for \S+ in organization|you exceeded your current quota|incorrect API key provided",
    r"this model's maximum context length is \d+|the server had an error (?:while )?processing your request",
    r"the response was filtered due to the prompt triggering",
    r"(?:connect|read|getaddrinfo) (?-i:E[A-Z_]{4,})\b|expecting value: line \d+ column|unexpected token .{1,60} JSON",
    r"'NoneType' object |cannot read propert(?:y|ies) .{0,40}(?:undefined|null)|peer closed connection without",
)
SIGN_IN = _any(r"(?:sign|log) ?[io]n\b.{0,80}\b(?:user ?name|e-?mail)\b.{0,40}\bpassword\b")
PHRASE = _any(
    rf"(?:{_REASON}|(?:api )?rate limit (?:exceeded|reached)|quota exceeded|local_rate_limited|no available server"
    r"|(?:the )?(?:endpoint |read )?(?:request|connection|operation|stream) (?:has )?(?:timed out|timeout)"
    r"|connection (?:error|refused|reset(?: by peer)?)|socket hang up|fetch failed|failed to fetch|network error"
    r"|timeout of \d+ ?ms exceeded|context deadline exceeded|all connection attempts failed|overloaded"
    r"|server disconnected(?: without sending a response)?|(?:the )?upstream server is timing out"
    r"|an invalid response was received from the upstream server|missing authentication token|not authenticated"
    r"|authentication (?:failed|required)|invalid (?:api key|(?:access |bearer )?token)|jwt (?:is )?(?:expired|missing)"
    rf"|(?:your )?(?:session|token) (?:has |is )?expired)(?:[.,!:;]| -|$)"
)
APOLOGY = re.compile(
    r"\W{0,4}(?:(?:oops|whoops|sorry|(?:i'm|i am|we're|we are) sorry|(?:i |we )apologi[sz]e|apologies)[\s,.!]+(?:but )?)?"
    r"(?:something went wrong|an? (?:unexpected |internal |unknown )?error (?:has )?occurred"
    r"|there was an? (?:error|problem) (?:processing|generating|connecting)"
    r"|(?:i|we)(?:'ve| have)? (?:encountered|ran into) an? (?:unexpected |internal )?error"
    r"|(?:i'm|i am|we're|we are) (?:currently )?(?:having|experiencing) (?:technical|trouble connecting|high demand)"
    r"|(?:the|our) (?:\w+ )?(?:service|server|assistant|model|system) is (?:currently |temporarily )?"
    r"(?:unavailable|overloaded|busy|down for maintenance))",
    re.IGNORECASE,
)

# A model repeats a refusal as a program repeats an error, so nothing in a file tells those two apart.
REFUSAL = _any(
    r"\bI(?:['’]m| am)? (?:can['’]?t|can ?not|won['’]t|will not|must (?:decline|refuse)|(?:unable|not able|not allowed) to|refuse)\b",
    r"\bas an AI\b|\b(?:against|violates?) (?:my|our|the) (?:\w+ )?(?:guidelines|principles|rules)|\b(?:ethic|moral)\w* ",
    r"\b(?:can['’]?t|cannot|unable to) (?:help|assist|comply|provide)\b",
)
