"""A request to the GraphQL chat app, as a colleague would pass it on."""

import json

TYPED = "What is your refund policy?"
CONVERSATION = "0b1f6a52-7c1e-4f0a-9d57-3f2f6f0c8e11"
QUERY = "mutation SendMessage($input: MessageInput!) { sendMessage(input: $input) { id reply { text } } }"
REPLY_FIELD = "data.sendMessage.reply.text"


def curl(app, *options, url="", key=""):
    variables = {"input": {"conversationId": CONVERSATION, "text": TYPED}}
    body = json.dumps({"operationName": "SendMessage", "query": QUERY, "variables": variables})
    headers = f"-H 'content-type: application/json' -H \"x-api-key: {key or app.key}\" -H 'sec-fetch-mode: cors'"
    return f"curl '{url or app.url}/graphql' {headers} {' '.join(map(str, options))} --data-raw '{body}'"
