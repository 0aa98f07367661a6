from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest

from knowledge import access, audiences, documents, triples
from knowledge.holders import Holders
from knowledge.index import store
from knowledge.models import Document, Triple
from knowledge.pages.forms import CollectionField, MetadataField
from knowledge.selection import DEFAULT_COLLECTION, Placement
from qadra.core.actors import OPERATOR
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import RolesField


class ReadersForm(forms.ModelForm):
    collection = CollectionField(
        required=False, initial=DEFAULT_COLLECTION, widget=forms.TextInput({"class": "vTextField"})
    )
    roles = RolesField(help_text="With no role and no user, everyone in the tenant may read it.")
    users = forms.CharField(required=False, widget=forms.TextInput({"class": "vTextField"}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.audience_id:
            return
        audience = self.instance.audience
        if len(audience.rule) > 1:  # as one list, any of its roles would do
            self.initial.update(roles=[], users="")
            if roles := self.fields.get("roles"):
                roles.help_text = "Leave both empty to keep its readers. Roles or users that you type replace them."
        else:
            self.initial.update(roles=audiences.roles_of(audience), users=", ".join(audiences.users_of(audience)))


class DocumentForm(ReadersForm):
    metadata = MetadataField(help_text="One NAME=VALUE on each line.")

    def clean(self) -> dict[str, Any]:
        """Say which fields were edited. Readers that a flow combined, and typed metadata, would not survive as text."""
        data = self.cleaned_data
        return data | {"metadata": data.get("metadata") or {}, "edited": self.changed_data}


class KnowledgeAdmin(ServiceAdmin):
    change_roles = (OPERATOR,)
    form = ReadersForm
    ordering = ("-created_at",)

    @admin.display(description="Readers")
    def readers(self, row: Document | Triple) -> str:
        return audiences.describe(row.audience, vars(row).get("usernames"))

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        usernames = audiences.usernames(row.audience for row in changelist.result_list)
        for row in changelist.result_list:
            vars(row)["usernames"] = usernames
        return changelist

    def rule(self, request: HttpRequest, data: dict[str, Any]) -> audiences.Rule:
        if warning := Holders(self.actor(request).tenant).warning(data["roles"]):
            messages.warning(request, warning[0].upper() + warning[1:])
        return audiences.rule_for(self.actor(request).tenant, data["roles"], data["users"].replace(",", " ").split())


@admin.register(Document)
class DocumentAdmin(KnowledgeAdmin):
    """Lets operators share and delete documents. Documents are added on the Knowledge page."""

    form = DocumentForm
    has_history = True
    never = ("add",)
    list_display = ("source", "title", "collection", "readers", "status", "passages", "updated_at")
    list_filter = ("status", "collection")
    search_fields = ("source", "title")
    readonly_fields = ("source", "title", "readers", "status", "message", "passages", "added_by", "updated_at")
    fields = (
        "source",
        "title",
        "collection",
        "metadata",
        "readers",
        "roles",
        "users",
        "status",
        "message",
        "passages",
        "added_by",
        "updated_at",
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[Document]:
        return access.documents(self.actor(request))

    def lock(self, request: HttpRequest, row: Document) -> None:
        with store.locked(row.tenant):  # the lock outlasts this block, since the form's transaction is open
            pass

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Document) -> Document:
        rule = self.rule(request, data) if {"roles", "users"} & set(data["edited"]) else None
        metadata = data["metadata"] if "metadata" in data["edited"] else None
        placement = Placement(collection=data["collection"] or None, metadata=metadata)
        return documents.change(self.actor(request), existing, rule, placement)

    def delete_model(self, request: HttpRequest, obj: Document) -> None:
        documents.delete(self.actor(request), obj)


@admin.register(Triple)
class TripleAdmin(KnowledgeAdmin):
    """Lets operators add and delete triples. A triple is never edited."""

    never = ("change",)
    list_display = ("subject", "predicate", "object", "asserter", "source", "readers", "created_at")
    search_fields = ("subject", "predicate", "object")
    formfield_overrides = {models.TextField: {"widget": forms.TextInput({"class": "vTextField"})}}

    def get_fields(self, request: HttpRequest, obj: Triple | None = None) -> Any:
        stored = ("asserter", "in_collection", "readers", "written_by", "execution_id", "created_at")
        return (*triples.PARTS, "source", *(stored if obj else ("collection", "roles", "users")))

    @admin.display(description="Collection")
    def in_collection(self, row: Triple) -> str:
        return row.audience.collection

    def get_queryset(self, request: HttpRequest) -> QuerySet[Triple]:
        return access.triples(self.actor(request))

    def save(self, request: HttpRequest, data: dict[str, Any], existing: None) -> Triple:
        assertion, collection = parse(triples.Assertion, data), data["collection"] or DEFAULT_COLLECTION
        [fact] = triples.add(self.actor(request), [assertion], self.rule(request, data), collection=collection)
        return Triple.objects.get(pk=fact.id)

    def delete_model(self, request: HttpRequest, obj: Triple) -> None:
        triples.delete(self.actor(request), obj.id)
