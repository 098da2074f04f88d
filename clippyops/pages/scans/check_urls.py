"""The routes of the checks' pages."""

from django.urls import path

from clippyops.pages.scans import checks

urlpatterns = [
    path("", checks.listing, name="scan_checks"),
    path("<int:number>/", checks.report, name="scan_check"),
    path("<int:number>/stop/", checks.stop, name="stop_scan_check"),
    path("<int:number>/remove/", checks.remove, name="remove_scan_check"),
    path("<int:number>/resend.csv", checks.download, name="scan_check_resend"),
]
