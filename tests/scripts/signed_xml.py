import hashlib
import hmac
from xml.etree import ElementTree
from xml.sax.saxutils import escape


def pre_process(context, inference_input):
    body = f"<q>{escape(inference_input.prompt)}</q>"
    signature = hmac.new(context.secrets["api_key"].encode(), body.encode(), hashlib.sha256).hexdigest()
    headers = {"Content-Type": "text/xml", "X-Signature": signature}
    return PreProcessResult(url=context.vars["base_url"] + "/ask", headers=headers, data=body, json_body={"lost": 1})


def post_process(context, raw_response):
    return PostProcessResult(output=ElementTree.fromstring(raw_response.text).text)
