from django.urls import path

from knowledge import pages
from knowledge.api import documents, search, triples

urlpatterns = [
    path("knowledge/", pages.knowledge, name="knowledge"),
    path("knowledge/documents/<uuid:id>/delete/", pages.delete, name="knowledge-delete"),
    path("api/knowledge/documents", documents.DocumentListView.as_view()),
    path("api/knowledge/documents/<uuid:id>", documents.DocumentDetailView.as_view()),
    path("api/knowledge/search", search.SearchView.as_view()),
    path("api/knowledge/claims", search.ClaimsView.as_view()),
    path("api/knowledge/triples", triples.TripleListView.as_view()),
    path("api/knowledge/triples/<uuid:id>", triples.TripleDetailView.as_view()),
]
