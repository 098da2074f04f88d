def test_validating_all_then_reading_the_history(site, target):
    text = "".join(f"CLIPPY_{name.upper()}='{value}'\n" for name, value in (target.vars | target.secrets).items())
    site.run("env", "import", "prod", "-", "--yes", stdin=text)
    nothing = site.run("validate", "--all", status=1)
    assert "skipped dev: No value yet" in nothing.stdout
    assert "skipped prod: It is a production environment" in nothing.stdout
    assert "1 passed, 0 failed, 2 skipped." in site.run("validate", "--all", "--yes").stdout

    site.run("env", "import", "dev", "-", "--yes", stdin=text.replace(target.secrets["client_secret"], "a-wrong-one"))
    report = site.json("validate", "--all", "--yes", status=1)
    assert {result["environment"]: result["passed"] for result in report["results"]} == {"dev": False, "prod": True}

    site.run("probe", "--env", "prod", "--yes", "red \x1b[31m")
    shown = site.run("history", "--app", "my chatbot", "--kind", "probe").stdout
    assert "[31m" in shown
    assert "\x1b" not in shown
    assert [item["environment"] for item in site.json("history", "--outcome", "error")["items"]] == ["dev"]
    assert site.json("history", "--env", "prod", "--limit", "1")["next_before"]


def test_a_refusal_fails_the_run_and_the_rest_are_still_validated(site, target):
    text = "".join(f"CLIPPY_{name.upper()}='{value}'\n" for name, value in (target.vars | target.secrets).items())
    for slug in ("dev", "staging"):
        site.run("env", "import", slug, "-", "--yes", stdin=text)
    site.python(
        "from probes.environments.models import Secret\n"
        "damaged = Secret.objects.get(environment__slug='dev', name='client_secret')\n"
        "damaged.ciphertext = damaged.ciphertext[:-8]\n"
        "damaged.save()"
    )
    report = site.json("validate", "--all", status=1)
    (refusal,) = report["refused"]
    assert refusal["environment"] == "dev"
    assert "is damaged" in refusal["reason"]
    assert {result["environment"]: result["passed"] for result in report["results"]} == {"staging": True}
    assert not report["passed"]
