def pre_process(context, inference_input):
    return PreProcessResult(
        url=context.vars["base_url"] + "/ask",
        headers={"X-Api-Key": context.secrets["api_key"]},
        params={"style": context.vars.get("style", "brief")},
        json_body={"q": inference_input.prompt},
    )


def post_process(context, raw_response):
    if raw_response.status_code != 200:
        raise_target_error(raw_response.headers["CONTENT-TYPE"])
    return PostProcessResult(output=raw_response.json_body["answer"])
