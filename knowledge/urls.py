from django.urls import path

from knowledge.api import documents, search, triples
from knowledge.pages import library, uploading

urlpatterns = [
    path("knowledge/", library.knowledge, name="knowledge"),
    path("knowledge/replace/", uploading.replace, name="knowledge-replace"),
    path("knowledge/facts/<uuid:id>/delete/", library.delete_fact, name="knowledge-delete-fact"),
    path("knowledge/documents/<uuid:id>/", library.document, name="knowledge-document"),
    path("knowledge/documents/<uuid:id>/delete/", library.delete, name="knowledge-delete"),
    path("api/knowledge/documents", documents.DocumentListView.as_view()),
    path("api/knowledge/documents/<uuid:id>", documents.DocumentDetailView.as_view()),
    path("api/knowledge/search", search.SearchView.as_view()),
    path("api/knowledge/claims", search.ClaimsView.as_view()),
    path("api/knowledge/triples", triples.TripleListView.as_view()),
    path("api/knowledge/triples/<uuid:id>", triples.TripleDetailView.as_view()),
]
