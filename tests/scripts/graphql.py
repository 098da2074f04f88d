import httpx


def call_target(context, inference_input):
    query = {"query": "mutation($q: String!) { ask(q: $q) }", "variables": {"q": inference_input.prompt}}
    with httpx.Client(timeout=10) as client:
        answer = client.post(context.vars["base_url"] + "/ask", json=query).json()
    if "errors" in answer:
        raise_content_filtered(answer["errors"][0]["message"])
    return CallTargetResult(output=answer["data"]["ask"])
