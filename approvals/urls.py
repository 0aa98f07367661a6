from django.urls import path

from approvals import api, pages, review

urlpatterns = [
    path("api/approvals", api.ApprovalListView.as_view()),
    path("api/approvals/<uuid:id>", api.ApprovalDetailView.as_view()),
    path("api/approvals/<uuid:id>/approve", api.DecideView.as_view(), {"approve": True}),
    path("api/approvals/<uuid:id>/reject", api.DecideView.as_view(), {"approve": False}),
    path("approvals/<uuid:id>/decide/", pages.decide, name="approval-decide"),
    *review.urlpatterns,
]
