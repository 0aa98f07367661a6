from django.urls import path

from flows.triggers import api, pages, webhooks

urlpatterns = [
    path("hooks/<uuid:id>", webhooks.receive),
    path("hooks/<uuid:id>/", webhooks.receive),
    path("api/flows/<uuid:id>/triggers", api.TriggerListView.as_view()),
    path("api/triggers/<uuid:id>", api.TriggerDetailView.as_view()),
    path("api/triggers/<uuid:id>/secret", api.TriggerSecretView.as_view()),
    path("api/triggers/<uuid:id>/firings", api.FiringListView.as_view()),
    path("flows/<uuid:id>/triggers/", pages.trigger_list, name="flow-triggers"),
    path("flows/<uuid:id>/triggers/new-schedule/", pages.add, {"kind": "schedule"}, name="trigger-add-schedule"),
    path("flows/<uuid:id>/triggers/new-webhook/", pages.add, {"kind": "webhook"}, name="trigger-add-webhook"),
    path("flows/<uuid:id>/triggers/new-mailbox/", pages.add, {"kind": "mailbox"}, name="trigger-add-mailbox"),
    path("triggers/<uuid:id>/", pages.edit, name="trigger"),
    path("triggers/<uuid:id>/pause/", pages.switch, {"is_active": False}, name="trigger-pause"),
    path("triggers/<uuid:id>/resume/", pages.switch, {"is_active": True}, name="trigger-resume"),
    path("triggers/<uuid:id>/secret/", pages.renew_secret, name="trigger-secret"),
    path("triggers/<uuid:id>/delete/", pages.delete, name="trigger-delete"),
]
