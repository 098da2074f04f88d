import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from probes.environments import vault
from tests.support.site import Site
from tests.support.target import SECRET

OLD, NEW = "the-old-key-" + "o" * 32, "the-new-key-" + "n" * 32


def configure(site, target):
    site.run("env", "import", "dev", target.config_file(site.folder), "--yes")


def test_a_database_at_its_first_migration_is_upgraded_whole(site, target):
    configure(site, target)
    site.run("probe", "--env", "dev", "hello")
    stored = "print([list(kind.objects.order_by('pk').values()) for kind in (Probe, Revision, Secret)])"
    before = site.python(stored)
    assert "Unapplying runs.0002" in site.run("manage", "migrate", "runs", "0001").stdout
    site.run("env", "list")
    assert "[ ]" not in site.run("manage", "showmigrations").stdout
    assert site.python(stored) == before
    assert site.json("probe", "--env", "dev", "again")["outcome"] == "ok"


def test_rotation_covers_old_revisions_conversations_tokens_and_the_platform(site, target):
    site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = OLD
    client = site.serve().admin()
    client.configure("dev", target.settings | {"secrets.client_secret": "an-earlier-secret"})
    client.configure("dev", target.settings)
    client.submit("/platform/", client_id="a", client_secret="b", tsg_id="1")
    site.run("probe", "--env", "dev", "hello")
    site.stop()

    site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = NEW
    assert "which is not in CLIPPYOPS_ENCRYPTION_KEYS" in site.run("serve", "--bind", "127.0.0.1:0", status=1).stderr
    site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = f"{NEW}, {OLD}"
    assert [site.run("keys", "rotate").stdout[:2] for _ in range(2)] == ["7 ", "0 "]
    site.env["CLIPPYOPS_ENCRYPTION_KEYS"] = NEW
    opened = "print([it.unseal() for kind in (Secret, Conversation, CachedAuth, IssuedToken, PlatformAccount) for it in kind.objects.all()])"
    assert "an-earlier-secret" in site.python(opened)


def test_a_running_server_follows_a_rotation_of_generated_keys(embedded, target):
    client = embedded.serve().admin()
    client.configure("dev", target.settings)
    embedded.run("keys", "rotate")
    keys = embedded.data / "encryption.keys"
    keys.write_text(keys.read_text().split()[0])
    client.submit("/environments/dev/probe/", prompt="hello")
    assert client.history()[0]["outcome"] == "ok"


def test_a_missing_key_file_is_named_and_never_replaced(embedded, target):
    configure(embedded, target)
    (embedded.data / "encryption.keys").unlink()
    assert "encryption.keys. Put that key back" in embedded.run("probe", "--env", "dev", "hi", status=1).stderr
    assert (target.requests, (embedded.data / "encryption.keys").exists()) == ([], False)


def test_backup_and_restore_while_serving(embedded, target):
    client = embedded.serve().admin()
    client.configure("dev", target.settings)
    token = embedded.run("token", "create", "--user", "admin").stdout.strip()
    assert "holds no keys" in embedded.run("backup", "saved.db").stdout
    assert token[5:17] in embedded.run("token", "list").stdout
    embedded.run("token", "revoke", token)
    embedded.run("env", "disable", "prod")
    assert "not an earlier backup" in embedded.run("backup", "server.log", status=1).stderr
    embedded.run("probe", "--env", "dev", "hello")
    saved = (embedded.folder / "saved.db").read_bytes().decode("latin-1")
    held = [(embedded.data / name).read_text().strip() for name in ("encryption.keys", "secret.key")]
    assert not [text for text in (*held, client.cookies["clippyops_session"], *target.markers) if text in saved]

    client.configure("dev", {"vars.scope": "later"})
    (embedded.folder / "cut.db").write_text(saved[:20_000], encoding="latin-1")
    for bad in ("cut.db", "server.log"):
        assert "Nothing has been changed" in embedded.run("restore", bad, status=1).stderr
    assert "before-restore" in embedded.run("restore", "saved.db").stdout
    assert (client.get("/").status_code, client.get("/readyz").status_code) == (302, 200)
    assert client.get("/api/v1/environments", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    result = embedded.json("probe", "--env", "dev", "hello")
    assert (result["revision"], result["id"]) == (2, 2)
    assert embedded.json("env", "show", "prod")["enabled"] is False
    assert embedded.python("print(Entry.objects.filter(action='token.revoked').count())") == "1"
    assert embedded.run("user", "list").stdout.split()[-3:] == ["admin", "admin", "active"]
    embedded.run("backup", "saved.db")


def test_an_export_that_cannot_be_written_is_not_recorded(site, target):
    configure(site, target)
    site.run("validate", "--env", "dev")
    site.run("export", "--env", "dev", "--format", "config", "--output", "no/such/file", status=1)
    assert site.python("print(Export.objects.count())") == "0"


def test_a_backup_opens_on_another_machine_once_its_keys_are_there(embedded, target, tmp_path):
    assert "no database" in embedded.run("backup", tmp_path / "saved.db", status=1).stderr
    configure(embedded, target)
    embedded.run("backup", tmp_path / "saved.db")
    (tmp_path / "other").mkdir()
    other = Site(tmp_path / "other", postgres="")
    assert "holds no keys" in other.run("restore", tmp_path / "saved.db").stderr
    shutil.copy(embedded.data / "encryption.keys", other.data)
    other.run("validate", "--env", "dev")
    exported = other.run("export", "--env", "dev", "--format", "variables", "--with-secrets").stdout
    assert json.loads(exported)[-1]["value"] == SECRET


def test_data_from_a_newer_release_is_left_alone(embedded):
    embedded.run("env", "list")
    with closing(sqlite3.connect(embedded.data / "clippyops.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('runs', '9999_later', '')")
    assert "newer ClippyOps" in embedded.run("env", "list", status=1).stderr


def test_keys_that_are_added_at_once_are_all_kept(settings, tmp_path):
    settings.ENCRYPTION_KEYS, settings.ENCRYPTION_KEYS_FILE = [], tmp_path / "keys"
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: vault.add_generated_key(), range(40)))
    assert len(vault.keys()) == 40


def test_a_damaged_value_is_named_and_the_rest_get_a_new_key_each_time(embedded, target):
    configure(embedded, target)
    embedded.python("it = Secret.objects.get(name='client_id'); it.ciphertext = it.ciphertext[:-8]; it.save()")
    said = [embedded.run("keys", "rotate", status=1).stderr for _ in range(2)]
    assert all("1 values now use" in it and "secret/1/client_id" in it for it in said)
    assert said[0] != said[1]
