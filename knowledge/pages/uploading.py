"""Adding the files that an operator uploads. One that would replace a document unexpectedly waits for a yes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from knowledge import audiences, documents, readers
from knowledge.documents import Content
from knowledge.holders import Holders
from knowledge.models import Audience, Document
from knowledge.pages.forms import OptionsForm, UploadForm
from knowledge.selection import DEFAULT_COLLECTION
from qadra.core import storage
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, QadraError
from qadra.core.jsonvalues import clean_text
from qadra.web.pages import page


@dataclass(frozen=True, kw_only=True)
class Replacement:
    file: storage.StoredFile
    document: Document
    readers_now: str
    readers_after: str


def upload(request: HttpRequest, actor: Actor, form: UploadForm) -> HttpResponse:
    """Add a valid form's files, and ask about any that are held back. Those are kept as unused uploads, for a day."""
    held = []
    for file in form.cleaned_data["uploads"]:
        with _reporting(request):
            storage.check_size(file.name, file.size)
            old = _replaced_by(actor, file.name, form)
            if old is None or _is_expected(actor, old, form):
                _add(actor, file.name, file.read(), form)
                continue
            readers.kind_of(file.name)  # or else the question would be asked in vain
            rule, now = form.rule(old), audiences.describe(old.audience)
            after = now if rule is None else audiences.describe(Audience(rule=sorted(map(sorted, rule))))
            stored = storage.store(actor, file.name, file)
            held.append(Replacement(file=stored, document=old, readers_now=now, readers_after=after))
    if warning := Holders(actor.tenant).warning(form.cleaned_data["roles"]):
        messages.warning(request, warning[0].upper() + warning[1:])
    if not held:
        return redirect("knowledge")
    options = [(name, request.POST.get(name, "")) for name in OptionsForm.base_fields]
    return render(request, "knowledge/replace.html", {"replacements": held, "options": options})


@require_POST
@page
def replace(request: HttpRequest, actor: Actor) -> HttpResponse:
    documents.require_editor(actor)
    if not (form := OptionsForm(actor.tenant, request.POST)).is_valid():
        raise Invalid(f"nothing was replaced: {next(iter(form.errors.values()))[0]}")
    for file_id in request.POST.getlist("files"):
        with _reporting(request):
            file = storage.readable(actor, file_id)
            if not actor.is_user(file.uploaded_by_id):  # an execution's file is for fewer readers than a document
                raise Invalid(f"you did not upload {file.name}")
            _add(actor, file.name, file.content(), form)
    return redirect("knowledge")


def _replaced_by(actor: Actor, name: str, form: OptionsForm) -> Document | None:
    return documents.find(actor, clean_text(name), form.placement().collection)


def _is_expected(actor: Actor, replaced: Document, form: OptionsForm) -> bool:
    """Return whether the document is the actor's own, and in the collection where a new one would have gone."""
    collection = form.placement().collection or DEFAULT_COLLECTION
    return actor.is_user(replaced.added_by_id) and replaced.collection == collection


def _add(actor: Actor, name: str, data: bytes, form: OptionsForm) -> None:
    content = Content.of_file(name, data, encoding=form.cleaned_data["encoding"])
    documents.submit(actor, content, form.rule(_replaced_by(actor, name, form)), form.placement())


@contextmanager
def _reporting(request: HttpRequest) -> Iterator[None]:
    """Report one file's error, and go on with the others."""
    try:
        yield
    except QadraError as error:
        messages.error(request, f"Not added. {error.message}")
