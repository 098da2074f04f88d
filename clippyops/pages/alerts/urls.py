"""The routes of the Alerts page."""

from django.urls import URLPattern, path

from clippyops.pages.alerts import views

urlpatterns: list[URLPattern] = [
    path("", views.listing, name="alerts"),
    path("destinations/<int:number>/", views.change, name="destination"),
    path("destinations/<int:number>/test/", views.send_test, name="destination_test"),
    path("destinations/<int:number>/retry/", views.try_again, name="destination_retry"),
    path("destinations/<int:number>/skip/<int:delivery>/", views.skip, name="destination_skip"),
    path("destinations/<int:number>/remove/", views.remove, name="destination_remove"),
]
