from tests.support.scripts import calling, script


def test_check_exits_1_on_errors_only_and_needs_no_data_folder(site):
    warned = site.run("adapter", "check", "-", stdin=script("naive"))
    assert "<stdin>:24: warning" in warned.stdout
    assert "secrets.client_secret" in warned.stdout
    assert ":1: error" in site.run("adapter", "check", "-", stdin=calling("1", "import requests"), status=1).stdout
    assert not site.data.exists()


def test_a_script_is_added_pinned_and_probed(site, target):
    (site.folder / "My Naive.py").write_bytes(b"\xef\xbb\xbf" + script("naive").replace("\n", "\r\n").encode())
    site.run("env", "import", "dev", target.config_file(site.folder), "--yes")
    assert "--yes" in site.run("probe", "--env", "dev", "--adapter", "My Naive.py", "hi", status=1).stderr
    assert "turn 2" not in site.run("probe", "--env", "dev", "--adapter", "My Naive.py", "--yes", "hi", "more").stdout
    site.run("adapter", "add", "My Naive.py", "--env", "dev", "--yes")
    assert [line.split()[::5] for line in site.run("adapter", "list").stdout.splitlines()][-1] == ["my-naive", "dev"]
    assert "adapter_misread" in site.run("probe", "--env", "dev", "/fault page", status=1).stderr
