"""The page on which members search and operators upload, and the page of one document."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from knowledge import access, audiences, collections, documents, excerpts, reading, search, triples
from knowledge.holders import Holders
from knowledge.models import Document
from knowledge.pages import uploading
from knowledge.pages.forms import UploadForm
from knowledge.selection import Selection, as_pairs, metadata_from
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import Invalid, NotFound
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import parse
from qadra.web.pages import page

PAGE_SIZE = 25
MAX_FACTS = 5


@page
def knowledge(request: HttpRequest, actor: Actor) -> HttpResponse:
    query, collection, metadata = (_typed(request, name) for name in ("q", "collection", "metadata"))
    form = UploadForm(actor.tenant)
    form.initial["collection"] = collection
    if request.method == "POST":
        documents.require_editor(actor)
        if (form := UploadForm(actor.tenant, request.POST, request.FILES)).is_valid():
            return uploading.upload(request, actor, form)
    context: dict[str, Any] = {"form": form, "may_edit": actor.holds(OPERATOR), "query": query}
    context |= {"collection": collection, "metadata": metadata, "collections": collections.visible_to(actor)}
    try:
        given = {"collection": collection or None, "metadata": metadata_from(metadata.split(";"))}
        selection = collections.require_known(actor, parse(Selection, given))
    except (Invalid, NotFound) as error:
        return render(request, "knowledge/page.html", context | {"problem": error.message}, status=error.status)
    context |= _results(actor, query, selection) if query else _listing(actor, selection, request.GET.get("page"))
    return render(request, "knowledge/page.html", context, status=400 if form.errors else 200)


def _results(actor: Actor, query: str, selection: Selection) -> dict[str, Any]:
    found, holders = search.search(actor, query, selection=selection, drop_noise=True), Holders(actor.tenant)
    words = query[: search.MAX_QUERY_CHARACTERS]
    hits = [
        (hit, reading.link(hit.document_id, hit.text, hit.page, words[:200]), excerpts.best_lines(hit.text, words))
        for hit in found.results
    ]
    facts = [(fact, holders.warning(fact.roles)) for fact in triples.about(actor, query, MAX_FACTS, selection)]
    return {"warning": found.warning, "hits": hits, "facts": facts}


def _listing(actor: Actor, selection: Selection, number: str | None) -> dict[str, Any]:
    roots = access.documents(actor, selection).filter(parent=None).order_by("-updated_at")
    listing, holders = Paginator(roots, PAGE_SIZE).get_page(number), Holders(actor.tenant)
    is_busy = any(row.status in (Document.Status.PENDING, Document.Status.INDEXING) for row in listing)
    usernames = audiences.usernames(row.audience for row in listing)
    rows = [
        (row, audiences.describe(row.audience, usernames), holders.warning_for(row.audience), as_pairs(row.metadata))
        for row in listing
    ]
    return {"page": listing, "rows": rows, "is_busy": is_busy, "stranded": _stranded(actor, holders)}


def _stranded(actor: Actor, holders: Holders) -> list[dict[str, Any]]:
    """Describe what nobody may read. Only whoever wrote a fact is shown it, and an added document is listed already."""
    found, facts = access.stranded(actor)
    others = found.filter(parent=None).exclude(added_by=actor.user).order_by("-created_at")[:PAGE_SIZE]
    rows: list[tuple[Any, Any, str, str]] = [(row, row.added_by, "document", "knowledge-delete") for row in others]
    rows += [
        (row, row.written_by, "fact", "knowledge-delete-fact") for row in facts.order_by("-created_at")[:PAGE_SIZE]
    ]
    usernames = audiences.usernames(row.audience for row, *_ in rows)
    return [
        {
            "id": row.id,
            "name": str(row) if author == actor.user else f"A {kind}{f' by {author}' if author else ''}",
            "created_at": row.created_at,
            "readers": audiences.describe(row.audience, usernames),
            "warning": holders.warning_for(row.audience),
            "route": route,
        }
        for row, author, kind, route in rows
    ]


@page
def document(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    row, query = access.document(actor, id), _typed(request, "q")[: search.MAX_QUERY_CHARACTERS]
    number, passage, page_number = (_number(request, name) for name in ("part", "passage", "page"))
    part = reading.part_of(actor, row, number=number, passage=passage, page=page_number)
    is_found = any(stretch.is_cited for stretch in part.stretches)
    context = {
        "document": row,
        "readers": audiences.describe(row.audience),
        "metadata": as_pairs(row.metadata),
        "may_read": audiences.admits(row.audience, actor),
        "records": access.documents(actor).filter(parent=row).count(),
        "query": query,
        "part": part,
        "stretches": [(stretch, excerpts.marked(stretch.text, query)) for stretch in part.stretches],
        "has_changed": bool(passage and part.stretches and not is_found),
    }
    return render(request, "knowledge/document.html", context)


@require_POST
@page
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    row = access.deletable_document(actor, id)
    name = row.source if access.documents(actor).filter(pk=id).exists() else "the document"
    documents.delete(actor, row)
    messages.success(request, f"Deleted {name}.")
    return redirect("knowledge")


@require_POST
@page
def delete_fact(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    triples.delete(actor, id)
    messages.success(request, "Deleted the fact.")
    return redirect("knowledge")


def _typed(request: HttpRequest, name: str) -> str:
    return clean_text(request.GET.get(name, "")).strip()


def _number(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 12 else None
