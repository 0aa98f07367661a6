from django.urls import path

from knowledge import pages
from knowledge.api import documents, search, triples

urlpatterns = [
    path("knowledge/", pages.knowledge, name="knowledge"),
    path("knowledge/documents/<uuid:id>/delete/", pages.delete, name="knowledge-delete"),
    path("api/knowledge/documents", documents.Documents.as_view()),
    path("api/knowledge/documents/<uuid:id>", documents.OneDocument.as_view()),
    path("api/knowledge/search", search.Search.as_view()),
    path("api/knowledge/claims", search.Claims.as_view()),
    path("api/knowledge/triples", triples.Triples.as_view()),
    path("api/knowledge/triples/<uuid:id>", triples.OneTriple.as_view()),
]
