from allauth.account import views as allauth
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path

from clippyops.pages import (
    account,
    adapters,
    apidocs,
    audit,
    editor,
    environment,
    export,
    history,
    importing,
    moving,
    overview,
    people,
    probe,
    push,
    revisions,
    sso,
    troubleshooting,
    welcome,
)
from probes.runs import running

handler400 = "clippyops.pages.errors.bad_request"
handler403 = "clippyops.pages.errors.forbidden"
handler404 = "clippyops.pages.errors.not_found"
handler500 = "clippyops.pages.errors.server_error"

of_environment = [
    path("", environment.settings, name="environment"),
    path("act/", environment.act, name="act"),
    path("adopt/", environment.adopt, name="adopt"),
    path("probe/", probe.probe, name="probe"),
    path("validate/", probe.check, {"start": running.validate}, name="validate"),
    path("credentials/", probe.check, {"start": running.try_credentials}, name="credentials"),
    path("import/", importing.importing, name="import"),
    path("revisions/", revisions.listing, name="revisions"),
    path("revisions/<int:number>/", revisions.revision, name="revision"),
    path("promote/", moving.promote, name="promote"),
    path("clone/", moving.clone, name="clone"),
    path("push/", push.push, name="push"),
    path("export/", export.export, name="export"),
    path("export/download/", export.download, name="export_download"),
]

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("activate/", overview.activate, name="activate"),
    path("probe/", overview.to_active, {"view": "probe"}, name="active_probe"),
    path("environments/new/", environment.new, name="new_environment"),
    path("environments/compare/", moving.side_by_side, name="compare"),
    path("environments/<slug:slug>/", include(of_environment)),
    path("history/", history.listing, name="history"),
    path("history.csv", history.download, {"suffix": "csv"}, name="history_csv"),
    path("history.jsonl", history.download, {"suffix": "jsonl"}, name="history_jsonl"),
    path("probes/<int:number>/", history.result, name="result"),
    path("probes/<int:number>/panel/", history.panel, name="panel"),
    path("probes/<int:number>/again/", probe.again, name="again"),
    path("conversations/<int:number>/", history.conversation, name="conversation"),
    path("troubleshooting/", troubleshooting.troubleshooting, name="troubleshooting"),
    path("troubleshooting/<int:number>/", troubleshooting.episode, name="episode"),
    path("troubleshooting/<int:number>/notes/<int:note>/remove/", troubleshooting.remove_note, name="remove_note"),
    path("adapters/", adapters.listing, name="adapters"),
    path("adapters/new/", editor.edit, name="new_adapter"),
    path("adapters/try/", editor.try_draft, name="try_adapter"),
    path("adapters/<slug:name>/<int:number>/", adapters.version, name="adapter"),
    path("adapters/<slug:name>/<int:number>/edit/", editor.edit, name="edit_adapter"),
    path("platform/", push.platform, name="platform"),
    path("users/", people.listing, name="users"),
    path("users/<str:name>/", people.change, name="user"),
    path("account/", account.account, name="account"),
    path("tokens/<slug:public_id>/revoke/", account.revoke, name="revoke"),
    path("audit/", audit.listing, name="audit"),
    path("audit.csv", audit.download, {"suffix": "csv"}, name="audit_csv"),
    path("audit.jsonl", audit.download, {"suffix": "jsonl"}, name="audit_jsonl"),
    path("api/v1/docs", apidocs.docs, name="api_docs"),
    path("api/v1/", include("clippyops.api.routes")),
    # Only these of allauth's views: there is no sign-up and no mail.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/oidc/<slug:provider_id>/login/", sso.step, {"view": oidc.login}, name="openid_connect_login"),
    path(
        "accounts/oidc/<slug:provider_id>/login/callback/",
        sso.step,
        {"view": oidc.callback},
        name="openid_connect_callback",
    ),
    path("link/<slug:secret>/", welcome.welcome, name="welcome"),
]
