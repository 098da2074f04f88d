import json
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import NODE, create_admin, follow, press
from tests.support.ports import free_port
from tests.support.site import PASSWORD, need, need_program


@pytest.fixture
def sign_in(page, site):
    """Serve ClippyOps behind oidc-provider, and return a way to sign in there with given claims."""
    need((NODE / "node_modules").exists(), "`npm install` in tests/node")
    port, accounts = free_port(), site.folder / "accounts.json"
    command = [
        need_program("node"),
        NODE / "provider.js",
        accounts,
        f"http://127.0.0.1:{port}/accounts/oidc/sso/login/callback/",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as provider:
        try:
            site.env |= {
                "CLIPPYOPS_OIDC_ISSUER": next(line for line in provider.stdout if line.startswith("issuer ")).split()[
                    1
                ],
                "CLIPPYOPS_OIDC_CLIENT_ID": "clippyops",
                "CLIPPYOPS_OIDC_CLIENT_SECRET": "the-dashboards-secret",
                "CLIPPYOPS_OIDC_ROLES": "red-team=engineer, ops = Operator",
            }
            site.serve(port=port).run("user", "add", "local@example.com", "--role", "admin")

            def as_person(sub, **claims):
                accounts.write_text(json.dumps({"next": sub, sub: claims}))
                page.context.clear_cookies()
                page.goto(f"{site.url}/account/")
                press(page, "Sign in with single sign-on")
                return page.get_by_role("heading", level=1)

            yield as_person
        finally:
            provider.terminate()


def test_groups_give_the_role_at_each_sign_in_and_mail_links_nothing(page, site, sign_in):
    twin = {"preferred_username": "local@example.com", "email": "local@example.com", "email_verified": True}
    expect(sign_in("sub-1", groups=["/ops", "red-team"], **twin)).to_have_text("local@example.com-2 operator")
    expect(sign_in("sub-2", groups=["red-team"], **twin)).to_have_text("local@example.com-3 engineer")
    expect(sign_in("sub-1", groups=["red-team"], preferred_username="renamed")).to_have_text(
        "local@example.com-2 engineer"
    )

    page.get_by_label("What it is for").fill("ci")
    press(page, "Make a token")
    bearer, api = {"Authorization": f"Bearer {page.locator('#once').inner_text()}"}, site.client()
    assert api.get("/api/v1/environments", headers=bearer).status_code == 200
    for sub in ("sub-1", "sub-3"):
        expect(sign_in(sub, groups=["sales"])).to_have_text("Not allowed")
        expect(page.get_by_text("None of your groups has a role")).to_be_visible()
    page.goto(site.url)
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert api.get("/api/v1/environments", headers=bearer).status_code == 401


def test_an_admin_invites_a_colleague_who_is_later_let_back_in(page, site):
    create_admin(page, site.serve())
    page.locator(".menu summary").last.click()
    follow(page.get_by_role("link", name="Users"))
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page.get_by_text("admin is the last admin")).to_be_visible()
    page.get_by_label("Username").fill("colleague")
    press(page, "Make their link")
    link = page.locator("#once").inner_text()

    page.context.clear_cookies()
    page.goto(link)
    for label in ("Password", "Password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_role("switch").first).to_be_disabled()
    expect(page.get_by_text("needs the operator role; yours is engineer")).to_be_visible()

    page.context.clear_cookies()
    page.goto(site.url + urlsplit(site.run("user", "link", "Colleague").stdout.strip()).path)
    press(page, "Sign in")
    page.goto(f"{site.url}/audit/?kind=people")
    expect(page.locator("tbody tr").first).to_contain_text("user.link_used")


def test_a_reload_makes_no_second_token(page, site):
    create_admin(page, site.serve())
    page.goto(f"{site.url}/account/")
    page.get_by_label("What it is for").fill("ci")
    press(page, "Make a token")
    expect(page.locator("#once")).to_contain_text("cops_")
    page.reload()
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    expect(page.locator("#once")).to_have_count(0)
