def authenticate(context):
    form = {"grant_type": "client_credentials", "client_secret": context.secrets["api_key"]}
    return AuthResult(ttl=60, data=context.http.post(context.vars["base_url"] + "/token", data=form).json())


def session_pre_process(context):
    opened = context.http.post(context.vars["base_url"] + "/sessions", headers=bearer(context))
    return SessionPreProcessResult(session_state={"id": opened.json()["id"], "turn": 0})


def pre_process(context, inference_input):
    body = {"q": inference_input.prompt, **context.session}
    return PreProcessResult(url=context.vars["base_url"] + "/ask", headers=bearer(context), json_body=body)


def post_process(context, raw_response):
    state = context.session | {"turn": context.session["turn"] + 1}
    return PostProcessResult(output=raw_response.json_body["answer"], session_state=state)


def bearer(context):
    return {"Authorization": "Bearer " + context.auth["access_token"]}
