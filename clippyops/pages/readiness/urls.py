from django.urls import path

from clippyops.pages.readiness import rehearsals, tab

urlpatterns = [
    path("readiness/", tab.show, name="readiness"),
    path("readiness.md", tab.download, name="readiness_report"),
    path("watch/", tab.watch, name="watch"),
    path("drill/", tab.drill, name="drill"),
    path("rehearse/", rehearsals.start, name="rehearse"),
    path("rehearsals/<int:number>/", rehearsals.show, name="rehearsal"),
    path("rehearsals/<int:number>/stop/", rehearsals.stop, name="stop_rehearsal"),
    path("rehearsals/<int:number>/rate/", rehearsals.adopt_rate, name="adopt_rate"),
]
