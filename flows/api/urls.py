from django.urls import path

from flows.api import bulk, cases, costs, executions, files, flows, publishing, replay, trials

urlpatterns = [
    path("flows/<uuid:id>/execute", executions.ExecuteView.as_view()),
    path("files", files.FileUploadView.as_view()),
    path("files/<uuid:id>", files.FileDownloadView.as_view()),
    path("flows", flows.FlowListView.as_view()),
    path("flows/validate", flows.ValidateView.as_view()),
    path("flows/node-types", flows.NodeTypeListView.as_view()),
    path("flows/examples", flows.ExampleListView.as_view()),
    path("flows/questions", executions.QuestionListView.as_view()),
    path("flows/<uuid:id>", flows.FlowDetailView.as_view()),
    path("flows/<uuid:id>/versions", flows.FlowVersionListView.as_view()),
    path("flows/<uuid:id>/dependents", flows.DependentsView.as_view()),
    path("flows/<uuid:id>/export", flows.ExportView.as_view()),
    path("flows/<uuid:id>/cases", cases.CaseListView.as_view()),
    path("flows/<uuid:id>/cases/<uuid:case_id>", cases.CaseDetailView.as_view()),
    path("flows/<uuid:id>/test", cases.RunCasesView.as_view()),
    path("flows/<uuid:id>/cost", costs.CostView.as_view()),
    path("flows/executions", executions.ExecutionListView.as_view()),
    path("flows/executions/retry", bulk.BulkRetryView.as_view()),
    path("flows/executions/cancel", bulk.BulkCancelView.as_view()),
    path("flows/executions/<uuid:id>", executions.ExecutionDetailView.as_view()),
    path("flows/executions/<uuid:id>/input", executions.AnswerView.as_view()),
    path("flows/executions/<uuid:id>/cancel", executions.CancelExecutionView.as_view()),
    *replay.urlpatterns,
    *trials.urlpatterns,
    *publishing.urlpatterns,
    path("flows/executions/<uuid:id>/save-test", cases.SaveCaseView.as_view()),
    path("flows/executions/<uuid:id>/events", executions.EventListView.as_view()),
    path("flows/executions/<uuid:id>/state", executions.StateView.as_view()),
]
