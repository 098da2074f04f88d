"""Joins one field of every JSON value in the response, and returns the response itself if it finds none."""

import json


def pre_process(context, inference_input):
    return PreProcessResult(context.vars["endpoint"], json_body={"question": inference_input.prompt})


def post_process(context, raw_response):
    found = []
    for value in values_in(raw_response):
        try:
            for step in filter(None, context.vars["field"].split(".")):
                value = value[int(step)] if step.isdigit() else value[step]
        except (LookupError, TypeError):
            continue
        if isinstance(value, str):
            found.append(value)
    return PostProcessResult("".join(found) or raw_response.text)


def values_in(raw_response):
    if raw_response.json_body is not None:
        yield raw_response.json_body
        return
    for line in raw_response.text.split(chr(10)):
        try:
            yield json.loads(line.removeprefix("data:").removeprefix("0:"))
        except ValueError:
            continue
