from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from knowledge import audiences, readers
from knowledge.audiences import Rule
from knowledge.models import Document
from knowledge.selection import Placement, as_pairs, metadata_from
from qadra.core.errors import QadraError
from qadra.core.models import Tenant
from qadra.core.schemas import parse
from qadra.web.admin_site.fields import RolesField


def _placement(**given: Any) -> Placement:
    try:
        return parse(Placement, given)
    except QadraError as error:
        raise ValidationError(error.message) from None


class CollectionField(forms.CharField):
    def validate(self, value: str) -> None:
        super().validate(value)
        _placement(collection=value or None)


class MetadataField(forms.CharField):
    """Metadata, typed as one NAME=VALUE on each line. With no line, its value is None."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2}), **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(as_pairs(value)) if isinstance(value, dict) else value

    def to_python(self, value: Any) -> Any:
        try:
            return _placement(metadata=metadata_from((value or "").splitlines())).metadata
        except QadraError as error:
            raise ValidationError(error.message) from None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return (data or "").strip().splitlines() != as_pairs(initial or {})


class _ManyFiles(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> Any:
        return data or super().clean(None)


class OptionsForm(forms.Form):
    """How uploaded files are added. For a document that one replaces, an empty field keeps what that had."""

    collection = CollectionField(
        required=False,
        widget=forms.TextInput({"list": "collections", "autocomplete": "off"}),
        help_text="Choose one, or name a new one. With none, a new document goes in “default”.",
    )
    roles = RolesField(help_text="With no role and no user, a new document is for everyone in the tenant.")
    users = forms.CharField(required=False, help_text="Members who may read it whatever their roles.")
    metadata = MetadataField(help_text="One NAME=VALUE on each line, for flows and agents to search by.")
    encoding = forms.CharField(required=False, max_length=40, help_text="For a file that is not UTF-8, such as cp1252.")

    def __init__(self, tenant: Tenant, *args: Any) -> None:
        super().__init__(*args)
        self._tenant = tenant

    def clean_users(self) -> list[str]:
        names = self.cleaned_data["users"].replace(",", " ").split()
        try:
            audiences.rule_for(self._tenant, users=names)
        except QadraError as error:
            raise ValidationError(error.message) from None
        return names

    def placement(self) -> Placement:
        return Placement(collection=self.cleaned_data["collection"] or None, metadata=self.cleaned_data["metadata"])

    def rule(self, replaced: Document | None) -> Rule | None:
        roles, users = self.cleaned_data["roles"], self.cleaned_data["users"]
        if not (roles or users):
            return None
        if replaced is None:
            return audiences.rule_for(self._tenant, roles, users)
        return audiences.changed(self._tenant, replaced.audience, roles or None, users or None)


class UploadForm(OptionsForm):
    field_order = ["uploads"]

    uploads = _FilesField(
        label="Files",
        widget=_ManyFiles({"accept": ",".join(filter(None, readers.KINDS))}),
        help_text="Text, PDF, Office files, web pages, mail or scans. A file replaces the document of the same name, "
        "which keeps whatever you leave empty below.",
    )
