from allauth.account import views as allauth
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path

from clippyops.pages import alerts, api, audit, overview, troubleshooting, unsent
from clippyops.pages.account import people, profile, sign_in
from clippyops.pages.adapters import editor, erasure, library
from clippyops.pages.connect import steps
from clippyops.pages.environments import applications, imports, promotion, revisions, settings
from clippyops.pages.exports import export, push
from clippyops.pages.probes import fixes, history, probe
from clippyops.pages.readiness import rehearsals, tab
from clippyops.pages.scans import checks, records
from probes.runs.probes import start

handler400 = "clippyops.pages.errors.bad_request"
handler403 = "clippyops.pages.errors.forbidden"
handler404 = "clippyops.pages.errors.not_found"
handler500 = "clippyops.pages.errors.server_error"

of_environment = [
    path("", settings.show, name="environment"),
    path("act/", settings.act, name="act"),
    path("application/", applications.change, name="application"),
    path("adopt/", settings.adopt, name="adopt"),
    path("probe/", probe.probe, name="probe"),
    path("validate/", probe.check, {"begin": start.validate}, name="validate"),
    path("credentials/", probe.check, {"begin": start.try_credentials}, name="credentials"),
    path("import/", imports.preview_or_apply, name="import"),
    path("revisions/", revisions.listing, name="revisions"),
    path("revisions/<int:number>/", revisions.revision, name="revision"),
    path("promote/", promotion.promote, name="promote"),
    path("clone/", promotion.clone, name="clone"),
    path("readiness/", tab.show, name="readiness"),
    path("readiness.md", tab.download, name="readiness_report"),
    path("watch/", tab.watch, name="watch"),
    path("watch/check/", tab.check_now, name="check_now"),
    path("drill/", tab.drill, name="drill"),
    path("rehearse/", rehearsals.start, name="rehearse"),
    path("rehearsals/<int:number>/", rehearsals.show, name="rehearsal"),
    path("rehearsals/<int:number>/stop/", rehearsals.stop, name="stop_rehearsal"),
    path("rehearsals/<int:number>/rate/", rehearsals.adopt_rate, name="adopt_rate"),
    path("push/", push.push, name="push"),
    path("export/", export.export, name="export"),
    path("export/mend/", export.mend, name="export_mend"),
    path("export/download/", export.download, name="export_download"),
]

of_alerts = [
    path("", alerts.listing, name="alerts"),
    path("destinations/<int:number>/", alerts.change, name="destination"),
    path("destinations/<int:number>/test/", alerts.send_test, name="destination_test"),
    path("destinations/<int:number>/retry/", alerts.try_again, name="destination_retry"),
    path("destinations/<int:number>/skip/<int:delivery>/", alerts.skip, name="destination_skip"),
    path("destinations/<int:number>/remove/", alerts.remove, name="destination_remove"),
]

of_scans = [
    path("", records.listing, name="scans"),
    path("<int:number>/", records.scan, name="scan"),
    path("<int:number>/report.html", records.download_report, name="scan_report"),
    path("<int:number>/resend.csv", records.send_again, name="scan_resend"),
    path("<int:number>/resend.jsonl", records.send_again_exactly, name="scan_resend_exact"),
    path("<int:number>/findings/", records.findings, name="scan_findings"),
]

of_checks = [
    path("", checks.listing, name="scan_checks"),
    path("<int:number>/", checks.report, name="scan_check"),
    path("<int:number>/stop/", checks.stop, name="stop_scan_check"),
    path("<int:number>/mark/", checks.mark, name="mark_scan_check"),
    path("<int:number>/remove/", checks.remove, name="remove_scan_check"),
    path("<int:number>/report.html", checks.download_report, name="scan_check_report"),
    path("<int:number>/resend.csv", checks.send_again, name="scan_check_resend"),
    path("<int:number>/resend.jsonl", checks.send_again_exactly, name="scan_check_resend_exact"),
]

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("activate/", overview.activate, name="activate"),
    path("probe/", overview.to_probe, name="active_probe"),
    path("connect/", steps.paste, name="connect"),
    path("connect/app/", steps.known_app, name="connect_app"),
    path("connect/review/", steps.review, name="connect_review"),
    path("environments/new/", settings.new, name="new_environment"),
    path("environments/compare/", promotion.side_by_side, name="compare"),
    path("environments/<slug:slug>/", include(of_environment)),
    path("alerts/", include(of_alerts)),
    path("scans/checks/", include(of_checks)),
    path("scans/", include(of_scans)),
    path("history/", history.listing, name="history"),
    path("history.csv", history.download, {"suffix": "csv"}, name="history_csv"),
    path("history.jsonl", history.download, {"suffix": "jsonl"}, name="history_jsonl"),
    path("probes/<int:number>/", history.result, name="result"),
    path("probes/<int:number>/panel/", history.panel, name="panel"),
    path("probes/<int:number>/again/", probe.again, name="again"),
    path("probes/<int:number>/not-a-reply/", fixes.not_a_reply, name="not_a_reply"),
    path("probes/<int:number>/suggestion/", fixes.use_suggestion, name="use_suggestion"),
    path("conversations/<int:number>/", history.conversation, name="conversation"),
    path("troubleshooting/", troubleshooting.index, name="troubleshooting"),
    path("troubleshooting/<int:number>/", troubleshooting.incident, name="incident"),
    path("troubleshooting/<int:number>/notes/<int:note>/remove/", troubleshooting.remove_note, name="remove_note"),
    path("adapters/", library.listing, name="adapters"),
    path("adapters/new/", editor.edit, name="new_adapter"),
    path("adapters/try/", editor.try_draft, name="try_adapter"),
    path("adapters/<slug:name>/<int:number>/", library.version, name="adapter"),
    path("adapters/<slug:name>/<int:number>/erase/", erasure.erase, name="erase_adapter"),
    path("adapters/<slug:name>/<int:number>/edit/", editor.edit, name="edit_adapter"),
    path("platform/", push.platform, name="platform"),
    path("users/", people.listing, name="users"),
    path("users/<str:name>/", people.change, name="user"),
    path("account/", profile.account, name="account"),
    path("tokens/<slug:public_id>/revoke/", profile.revoke, name="revoke"),
    path("audit/", audit.listing, name="audit"),
    path("audit.csv", audit.download, {"suffix": "csv"}, name="audit_csv"),
    path("audit.jsonl", audit.download, {"suffix": "jsonl"}, name="audit_jsonl"),
    path("api/v1/docs", api.docs, name="api_docs"),
    path("api/v1/", include("clippyops.api.routes")),
    path("accounts/csrf-token/", unsent.csrf_token),
    # Only these of allauth's views: there is no sign-up and no mail.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path(
        "accounts/oidc/<slug:provider_id>/login/",
        sign_in.single_sign_on,
        {"view": oidc.login},
        name="openid_connect_login",
    ),
    path(
        "accounts/oidc/<slug:provider_id>/login/callback/",
        sign_in.single_sign_on,
        {"view": oidc.callback},
        name="openid_connect_callback",
    ),
    path("link/<slug:secret>/", sign_in.welcome, name="welcome"),
]
