"""The first step's form: the capture, and what was typed into the chat."""

from django import forms
from django.http import HttpRequest

from clippyops.pages.connect import carried
from clippyops.pages.parts.forms import ExactText, Form
from probes.core.capture import masking
from probes.core.config import configfile, limits
from probes.core.errors import Invalid

_TOO_LARGE = f"A capture may have {limits.CAPTURE_BYTES // limits.MB} MB at most."
_MOST_GIVEN_BACK = 2 * limits.MB
_NOT_GIVEN_BACK = f"The paste had over {_MOST_GIVEN_BACK // limits.MB} MB, so it was not kept. Paste it again."
_EXAMPLE = """curl 'https://chat.example.com/api/messages' \\
  -H 'authorization: Bearer …' \\
  --data-raw '{"message":"What are your opening hours?"}'"""


class PasteForm(Form):
    text = ExactText(
        label="The request",
        help_text="A curl or PowerShell command, or a raw HTTP request from Burp.",
        widget=forms.Textarea({"rows": 8, "spellcheck": "false", "class": "code", "placeholder": _EXAMPLE}),
    )
    file = forms.FileField(
        label="Or a file",
        required=False,
        allow_empty_file=True,
        help_text=f"A HAR also shows the sign-in and the reply. {_TOO_LARGE}",
        widget=forms.FileInput({"data-most-bytes": limits.CAPTURE_BYTES, "data-too-large": _TOO_LARGE}),
    )
    prompt = ExactText(
        label="What did you type into the chat?",
        required=True,
        max_length=limits.PROMPT_CHARACTERS,
        help_text="ClippyOps looks for this text to see where the prompt goes.",
        widget=forms.Textarea({"rows": 1, "class": "one-line", "placeholder": "What are your opening hours?"}),
    )
    hidden_secrets = forms.CharField(required=False, widget=forms.HiddenInput)

    def capture(self, request: HttpRequest) -> str:
        file, text = self.cleaned_data["file"], self._pasted(request)
        if (file is not None) == bool(text.strip()):
            raise Invalid("Either paste a request or choose a file.")
        if file is not None:
            return configfile.decode(file.read(limits.CAPTURE_BYTES + 1), limits.CAPTURE_BYTES)
        if masking.has_marks(text):
            raise Invalid({"text": "It holds a mark such as [secret-1] from another page. Paste the request again."})
        return text

    def hide_secrets(self, request: HttpRequest) -> None:
        """Before a refused form is shown again. Each secret becomes a mark, which stands for it on the next try."""
        try:
            pasted = self._pasted(request)
        except Invalid:
            pasted = self.data.get("text", "")
        if len(pasted) > _MOST_GIVEN_BACK:
            pasted = ""
            self["text"].help_text = _NOT_GIVEN_BACK
        text, secrets = masking.hide(pasted)
        sealed = carried.seal(request, secrets) if secrets else ""
        self.data = {"prompt": self.data.get("prompt", ""), "text": text, "hidden_secrets": sealed}
        if secrets:
            self["text"].help_text = "Its secrets are hidden as marks such as [secret-1], which you can leave."
        if self.files:
            self["file"].help_text = "The file was not kept. Choose it again."

    def _pasted(self, request: HttpRequest) -> str:
        text, sealed = self.fields["text"].to_python(self.data.get("text")) or "", self.data.get("hidden_secrets")
        return masking.restore(text, carried.unseal(request, sealed)) if sealed else text
