def test_from_a_dotenv_file_to_an_active_adapter(site, target, platform):
    site.env |= platform.env
    site.env |= {"PANW_RED_TEAM_CLIENT_SECRET": site.env["PANW_MGMT_CLIENT_SECRET"], "PANW_MGMT_CLIENT_SECRET": "other"}
    text = "".join(f"CLIPPY_{name.upper()}='{value}'\n" for name, value in (target.vars | target.secrets).items())
    preview = site.run("env", "import", "dev", "-", stdin=text, status=1)
    assert ("secrets.client_secret set" in preview.stdout, "--yes" in preview.stderr) == (True, True)
    assert "scheme" in site.run("env", "import", "dev", "-", "--yes", stdin="SCOPE=x\nENDPOINT=nope", status=1).stderr
    assert site.json("env", "show", "dev")["revision"] == 1

    said = [site.run("env", "import", slug, "-", "--yes", stdin=text).stdout for slug in ("dev", "prod")]
    said += [site.run("env", *command).stdout for command in (["show", "dev"], ["list"], ["diff", "dev", "prod"])]
    assert "prod shares a secret with dev" in said[-1]
    assert "Validate it first" in site.run("push", "--env", "dev", "--yes", status=1).stderr
    site.run("validate", "--env", "dev")
    site.run("env", "disable", "dev")
    assert "switched it off" in site.run("push", "--env", "dev", "--yes", status=1).stderr
    site.run("env", "enable", "dev")

    unconfirmed = site.run("push", "--env", "dev", "--channel", "lab", status=1)
    assert "--yes" in unconfirmed.stderr
    assert "A push would create" in unconfirmed.stdout
    assert platform.adapters == {}
    said.append(site.run("push", "--env", "dev", "--channel", "lab", "--yes").stdout)
    assert "This push will create" in said[-1]
    assert platform.ours["status"] == "ACTIVE"
    assert "No drift" in site.run("push", "--env", "dev", "--dry-run").stdout
    platform.validation_passes = False
    platform.ours["description"] = "Edited there"
    site.run("env", "import", "dev", "-", "--yes", stdin="ERRORS=text")
    site.run("validate", "--env", "dev")
    refused = site.run("push", "--env", "dev", "--yes", status=1)
    assert "On the platform: Edited there" in refused.stdout
    assert "warning: The script returns errors as output" in refused.stderr
    assert "no route to host" in refused.stderr
    assert platform.ours["status"] == "ACTIVE"
    platform.ours["status"] = "DRAFT"
    assert "status DRAFT" in site.run("push", "--env", "dev", "--yes", status=1).stderr
    assert not [marker for marker in target.markers if marker in "".join(said)]


def test_the_scanner_endpoint_is_switched_from_a_terminal(site):
    assert "The scanner endpoint of dev is off." in site.run("env", "scanners", "dev").stdout
    assert "The scanner endpoint of dev is on." in site.run("env", "scanners", "dev", "--on").stdout
    assert site.json("env", "show", "dev")["openai_door"] is True
    site.run("env", "scanners", "dev", "--off")
    assert site.json("env", "show", "dev")["openai_door"] is False
