from django.urls import path

from flows.spend import api, pages

urlpatterns = [
    path("spend/", pages.spend, name="spend"),
    path("spend/alerts/<uuid:id>/dismiss/", pages.dismiss_alert, name="spend-dismiss-alert"),
    path("api/spend", api.SpendView.as_view()),
    path("api/budgets", api.BudgetListView.as_view()),
    path("api/budgets/<uuid:id>", api.BudgetDetailView.as_view()),
]
