"""A posted form's fields and files as one text, and back."""

import base64
import json

from django.core.files.uploadedfile import SimpleUploadedFile, UploadedFile
from django.http import HttpRequest, QueryDict

CSRF_FIELD = "csrfmiddlewaretoken"


def as_text(request: HttpRequest) -> str:
    fields = [(name, values) for name, values in request.POST.lists() if name != CSRF_FIELD]
    files = [(name, file.name, _content(file)) for name in request.FILES for file in request.FILES.getlist(name)]
    return json.dumps([fields, files], ensure_ascii=False)


def put_back(request: HttpRequest, text: str) -> None:
    fields, files = json.loads(text)
    data = QueryDict(mutable=True)
    for name, values in fields:
        data.setlist(name, values)
    request.POST = data  # type: ignore[assignment]
    for name, filename, content in files:
        request.FILES.appendlist(name, SimpleUploadedFile(filename, base64.b64decode(content)))


def _content(file: "UploadedFile[bytes]") -> str:
    content = file.read()
    file.seek(0)
    return base64.b64encode(content).decode()
