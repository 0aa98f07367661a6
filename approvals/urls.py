from django.urls import path

from approvals import api, pages

urlpatterns = [
    path("api/approvals", api.Approvals.as_view()),
    path("api/approvals/<uuid:id>", api.OneApproval.as_view()),
    path("api/approvals/<uuid:id>/approve", api.Decide.as_view(), {"approve": True}),
    path("api/approvals/<uuid:id>/reject", api.Decide.as_view(), {"approve": False}),
    path("approvals/<uuid:id>/decide/", pages.decide, name="approval-decide"),
]
