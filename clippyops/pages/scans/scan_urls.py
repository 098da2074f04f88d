"""The routes of the scans' pages."""

from django.urls import URLPattern, path

from clippyops.pages.scans import records

urlpatterns: list[URLPattern] = [
    path("", records.listing, name="scans"),
    path("<int:number>/", records.scan, name="scan"),
    path("<int:number>/resend.csv", records.send_again, name="scan_resend"),
]
