"""The routes of the scans' pages."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
