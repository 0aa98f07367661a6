from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest

from knowledge import access, audiences, documents, triples
from knowledge.index import store
from knowledge.models import Document, Triple
from qadra.core.actors import OPERATOR
from qadra.core.schemas import parse
from qadra.web.admin_site.base import ServiceAdmin
from qadra.web.admin_site.fields import RolesField


class ReadersForm(forms.ModelForm):
    roles = RolesField(help_text="With no role and no user, everyone in the tenant may read it.")
    users = forms.CharField(required=False, widget=forms.TextInput({"class": "vTextField"}))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.audience_id:
            audience = self.instance.audience
            self.initial.update(roles=audiences.roles_of(audience), users=", ".join(audiences.users_of(audience)))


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
        return audiences.rule_for(self.actor(request).tenant, data["roles"], data["users"].replace(",", " ").split())


@admin.register(Document)
class DocumentAdmin(KnowledgeAdmin):
    """Lets operators share and delete documents. Documents are added on the Knowledge page."""

    has_history = True
    never = ("add",)
    list_display = ("source", "title", "readers", "status", "passages", "updated_at")
    list_filter = ("status",)
    search_fields = ("source", "title")
    readonly_fields = ("source", "title", "status", "message", "passages", "added_by", "updated_at")
    fields = ("source", "title", "roles", "users", "status", "message", "passages", "added_by", "updated_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Document]:
        return access.documents(self.actor(request))

    def lock(self, request: HttpRequest, row: Document) -> None:
        with store.locked(row.tenant):  # the lock outlasts this block, since the form's transaction is open
            pass

    def save(self, request: HttpRequest, data: dict[str, Any], existing: Document) -> Document:
        return documents.share(self.actor(request), existing, self.rule(request, data))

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
        more = ("asserter", "readers", "written_by", "execution_id", "created_at") if obj else ("roles", "users")
        return (*triples.PARTS, "source", *more)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Triple]:
        return access.triples(self.actor(request))

    def save(self, request: HttpRequest, data: dict[str, Any], existing: None) -> Triple:
        [fact] = triples.add(self.actor(request), [parse(triples.Assertion, data)], self.rule(request, data))
        return Triple.objects.get(pk=fact.id)

    def delete_model(self, request: HttpRequest, obj: Triple) -> None:
        triples.delete(self.actor(request), obj.id)
