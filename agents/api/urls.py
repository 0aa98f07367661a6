from django.urls import path

from agents.api import agents, conversations, tools

urlpatterns = [
    path("tools", tools.Tools.as_view()),
    path("tools/calls", tools.Calls.as_view()),
    path("tools/<str:name>/execute", tools.ExecuteTool.as_view()),
    path("agents", agents.Agents.as_view()),
    path("agents/<slug:name>/ask", agents.AskAgent.as_view()),
    path("runs", agents.Runs.as_view()),
    path("runs/<uuid:id>", agents.OneRun.as_view()),
    path("runs/<uuid:id>/eval", agents.RunEval.as_view()),
    path("runs/<uuid:id>/cancel", agents.CancelRun.as_view()),
    path("conversations", conversations.Conversations.as_view()),
    path("conversations/<uuid:id>", conversations.OneConversation.as_view()),
    path("conversations/<uuid:id>/messages", conversations.Messages.as_view()),
    path("conversations/<uuid:id>/messages/<uuid:message_id>", conversations.OneMessage.as_view()),
    path("conversations/<uuid:id>/messages/<uuid:message_id>/cancel", conversations.StopMessage.as_view()),
]
