"""What docs/api.md says of `probes.public`."""

import re

from clippyops.demo import completions
from probes import public
from tests.support.site import ROOT

SECTION = (ROOT / "docs" / "api.md").read_text().partition("## From Python")[2]


def test_the_docs_list_every_name():
    listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", SECTION, re.MULTILINE)))
    assert sorted(listed) == sorted(public.__all__)


def test_the_example_runs(target, monkeypatch, capsys):
    for name, value in {
        "ENDPOINT": f"{target.url}/v1",
        "MODEL": completions.MODEL,
        "API_KEY": completions.API_KEY,
    }.items():
        monkeypatch.setenv(name, value)
    exec(re.search(r"```python\n(.*?)```", SECTION, re.DOTALL)[1], {})
    printed = capsys.readouterr().out
    assert printed.startswith("Hi, I am Clippy")
    assert printed.endswith("\nok\n")
