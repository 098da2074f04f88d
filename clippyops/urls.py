from allauth.account import views as allauth
from django.urls import include, path

from clippyops.pages import (
    adapters,
    editor,
    environment,
    export,
    history,
    importing,
    moving,
    overview,
    probe,
    push,
    revisions,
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
    path("adapters/", adapters.listing, name="adapters"),
    path("adapters/new/", editor.edit, name="new_adapter"),
    path("adapters/try/", editor.try_draft, name="try_adapter"),
    path("adapters/<slug:name>/<int:number>/", adapters.version, name="adapter"),
    path("adapters/<slug:name>/<int:number>/edit/", editor.edit, name="edit_adapter"),
    path("platform/", push.platform, name="platform"),
    # Only these of allauth's views: there is no sign-up and no mail.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("link/<slug:secret>/", welcome.welcome, name="welcome"),
]
