"""The page on which members search, and operators upload."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from knowledge import access, audiences, documents, readers, search, triples
from knowledge.models import Document
from qadra.core import storage
from qadra.core.actors import OPERATOR, Actor
from qadra.core.errors import QadraError
from qadra.core.jsonvalues import clean_text
from qadra.web.admin_site.fields import RolesField
from qadra.web.pages import page

PAGE_SIZE = 25


class _ManyFiles(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> Any:
        return data or super().clean(None)


class UploadForm(forms.Form):
    uploads = _FilesField(
        label="Files",
        widget=_ManyFiles({"accept": ",".join(filter(None, readers.KINDS))}),
        help_text="Text, PDF, Office files, web pages, mail or scans. A file replaces the document of the same name.",
    )
    roles = RolesField(help_text="With no role and no user, a new document is for everyone in the tenant.")
    users = forms.CharField(required=False, help_text="Members who may read it whatever their roles.")
    encoding = forms.CharField(required=False, max_length=40, help_text="For a file that is not UTF-8, such as cp1252.")


@page
def knowledge(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = UploadForm()
    if request.method == "POST":
        documents.require_editor(actor)
        form = UploadForm(request.POST, request.FILES)
        if form.is_valid() and _upload(request, actor, form):
            return redirect("knowledge")
    context: dict[str, Any] = {"form": form, "may_edit": actor.holds(OPERATOR)}
    if query := clean_text(request.GET.get("q", "")).strip():
        context |= {"query": query, "found": search.search(actor, query), "facts": triples.about(actor, query, 5)}
    else:
        roots = access.documents(actor).filter(parent=None).order_by("-updated_at")
        listing = Paginator(roots, PAGE_SIZE).get_page(request.GET.get("page"))
        is_busy = any(row.status in (Document.Status.PENDING, Document.Status.INDEXING) for row in listing)
        usernames = audiences.usernames(row.audience for row in listing)
        rows = [(row, audiences.describe(row.audience, usernames)) for row in listing]
        context |= {"page": listing, "rows": rows, "is_busy": is_busy}
    return render(request, "knowledge/page.html", context, status=400 if form.errors else 200)


@require_POST
@page
def delete(request: HttpRequest, actor: Actor, id: UUID) -> HttpResponse:
    documents.delete(actor, document := access.document(actor, id))
    messages.success(request, f"Deleted {document}.")
    return redirect("knowledge")


def _upload(request: HttpRequest, actor: Actor, form: UploadForm) -> bool:
    data = form.cleaned_data
    try:
        rule = audiences.rule_for(actor.tenant, data["roles"], data["users"].replace(",", " ").split()) or None
    except QadraError as error:
        form.add_error("users", error.message)
        return False
    for upload in data["uploads"]:
        try:
            storage.check_size(upload.name, upload.size)
            documents.add_file(actor, upload.name, upload.read(), rule, encoding=data["encoding"])
        except QadraError as error:
            messages.error(request, f"Not added. {error.message}")
    return True
