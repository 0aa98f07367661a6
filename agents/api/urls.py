from django.urls import path

from agents.api import agents, conversations, tools

urlpatterns = [
    path("tools", tools.ToolListView.as_view()),
    path("tools/calls", tools.ToolCallListView.as_view()),
    path("tools/<str:name>", tools.ToolRuleView.as_view()),
    path("tools/<str:name>/execute", tools.ExecuteToolView.as_view()),
    path("agents", agents.AgentListView.as_view()),
    path("agents/<slug:name>/ask", agents.AskView.as_view()),
    path("runs", agents.RunListView.as_view()),
    path("runs/<uuid:id>", agents.RunDetailView.as_view()),
    path("runs/<uuid:id>/eval", agents.RunEvalView.as_view()),
    path("runs/<uuid:id>/cancel", agents.CancelRunView.as_view()),
    path("conversations", conversations.ConversationListView.as_view()),
    path("conversations/<uuid:id>", conversations.ConversationDetailView.as_view()),
    path("conversations/<uuid:id>/messages", conversations.MessageListView.as_view()),
    path("conversations/<uuid:id>/messages/<uuid:message_id>", conversations.MessageDetailView.as_view()),
    path("conversations/<uuid:id>/messages/<uuid:message_id>/cancel", conversations.StopMessageView.as_view()),
    path("conversations/<uuid:id>/messages/<uuid:message_id>/retry", conversations.RetryMessageView.as_view()),
]
