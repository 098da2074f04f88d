from allauth.account import views as allauth
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path

from clippyops.pages import apidocs, audit, overview, unsent
from clippyops.pages.account import people, profile, sso, welcome
from clippyops.pages.adapters import editor, library
from clippyops.pages.connect import steps
from clippyops.pages.environments import applications, detail, importing, promoting, revisions, validating
from clippyops.pages.exports import export, push
from clippyops.pages.probes import fixes, history, probe
from clippyops.pages.troubleshooting import index
from probes.runs.probes import start

handler400 = "clippyops.pages.errors.bad_request"
handler403 = "clippyops.pages.errors.forbidden"
handler404 = "clippyops.pages.errors.not_found"
handler500 = "clippyops.pages.errors.server_error"

of_environment = [
    path("", detail.settings, name="environment"),
    path("act/", detail.act, name="act"),
    path("application/", applications.change, name="application"),
    path("adopt/", detail.adopt, name="adopt"),
    path("probe/", probe.probe, name="probe"),
    path("validate/", validating.check, {"start": start.validate}, name="validate"),
    path("credentials/", validating.check, {"start": start.try_credentials}, name="credentials"),
    path("import/", importing.importing, name="import"),
    path("revisions/", revisions.listing, name="revisions"),
    path("revisions/<int:number>/", revisions.revision, name="revision"),
    path("promote/", promoting.promote, name="promote"),
    path("clone/", promoting.clone, name="clone"),
    path("push/", push.push, name="push"),
    path("export/", export.export, name="export"),
    path("export/download/", export.download, name="export_download"),
]

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("activate/", overview.activate, name="activate"),
    path("probe/", overview.to_active, {"view": "probe"}, name="active_probe"),
    path("connect/", steps.paste, name="connect"),
    path("connect/review/", steps.review, name="connect_review"),
    path("environments/new/", detail.new, name="new_environment"),
    path("environments/compare/", promoting.side_by_side, name="compare"),
    path("environments/<slug:slug>/", include(of_environment)),
    path("environments/<slug:slug>/", include("clippyops.pages.readiness.urls")),
    path("alerts/", include("clippyops.pages.alerts.urls")),
    path("scans/checks/", include("clippyops.pages.scans.check_urls")),
    path("scans/", include("clippyops.pages.scans.scan_urls")),
    path("history/", history.listing, name="history"),
    path("history.csv", history.download, {"suffix": "csv"}, name="history_csv"),
    path("history.jsonl", history.download, {"suffix": "jsonl"}, name="history_jsonl"),
    path("probes/<int:number>/", history.result, name="result"),
    path("probes/<int:number>/panel/", history.panel, name="panel"),
    path("probes/<int:number>/again/", probe.again, name="again"),
    path("probes/<int:number>/not-a-reply/", fixes.not_a_reply, name="not_a_reply"),
    path("probes/<int:number>/suggestion/", fixes.use_suggestion, name="use_suggestion"),
    path("conversations/<int:number>/", history.conversation, name="conversation"),
    path("troubleshooting/", index.troubleshooting, name="troubleshooting"),
    path("troubleshooting/<int:number>/", index.incident, name="incident"),
    path("troubleshooting/<int:number>/notes/<int:note>/remove/", index.remove_note, name="remove_note"),
    path("adapters/", library.listing, name="adapters"),
    path("adapters/new/", editor.edit, name="new_adapter"),
    path("adapters/try/", editor.try_draft, name="try_adapter"),
    path("adapters/<slug:name>/<int:number>/", library.version, name="adapter"),
    path("adapters/<slug:name>/<int:number>/edit/", editor.edit, name="edit_adapter"),
    path("platform/", push.platform, name="platform"),
    path("users/", people.listing, name="users"),
    path("users/<str:name>/", people.change, name="user"),
    path("account/", profile.account, name="account"),
    path("tokens/<slug:public_id>/revoke/", profile.revoke, name="revoke"),
    path("audit/", audit.listing, name="audit"),
    path("audit.csv", audit.download, {"suffix": "csv"}, name="audit_csv"),
    path("audit.jsonl", audit.download, {"suffix": "jsonl"}, name="audit_jsonl"),
    path("api/v1/docs", apidocs.docs, name="api_docs"),
    path("api/v1/", include("clippyops.api.routes")),
    path("accounts/csrf-token/", unsent.csrf_token),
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
