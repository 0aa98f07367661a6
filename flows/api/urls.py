from django.urls import path

from flows.api import cases, costs, executions, files, flows, replay

urlpatterns = [
    path("files", files.Files.as_view()),
    path("files/<uuid:id>", files.OneFile.as_view()),
    path("flows", flows.Flows.as_view()),
    path("flows/validate", flows.Validate.as_view()),
    path("flows/node-types", flows.NodeTypes.as_view()),
    path("flows/examples", flows.Examples.as_view()),
    path("flows/questions", executions.Questions.as_view()),
    path("flows/<uuid:id>", flows.OneFlow.as_view()),
    path("flows/<uuid:id>/versions", flows.Versions.as_view()),
    path("flows/<uuid:id>/export", flows.Export.as_view()),
    path("flows/<uuid:id>/cases", cases.Cases.as_view()),
    path("flows/<uuid:id>/cases/<uuid:case_id>", cases.OneCase.as_view()),
    path("flows/<uuid:id>/test", cases.Test.as_view()),
    path("flows/<uuid:id>/cost", costs.Cost.as_view()),
    path("flows/<uuid:id>/execute", executions.Execute.as_view()),
    path("flows/executions", executions.Executions.as_view()),
    path("flows/executions/<uuid:id>", executions.OneExecution.as_view()),
    path("flows/executions/<uuid:id>/input", executions.Input.as_view()),
    path("flows/executions/<uuid:id>/cancel", executions.Cancel.as_view()),
    path("flows/executions/<uuid:id>/retry", replay.Retry.as_view()),
    path("flows/executions/<uuid:id>/fork", replay.Fork.as_view()),
    path("flows/executions/<uuid:id>/save-test", cases.SaveTest.as_view()),
    path("flows/executions/<uuid:id>/events", executions.Events.as_view()),
    path("flows/executions/<uuid:id>/state", executions.State.as_view()),
]
