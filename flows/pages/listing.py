"""What the inbox's lists of questions and of approvals share."""

import re
from collections.abc import Collection, Sequence
from html import unescape
from typing import TypeVar
from uuid import UUID

from django.db.models import Case, Exists, Expression, Model, OuterRef, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce, NullIf
from django.utils.text import Truncator

from flows.models import Execution, Provenance
from flows.services.visibility import HIDING_NOTHING
from qadra.web import markdown

M = TypeVar("M", bound=Model)

WITHHELD = "You may no longer see what this was"
HEADLINE_LENGTH = 160

_OPENING = 1000
_BLANK_LINE = re.compile(r"(?<=[\w.?!:])\n\n")
_TAG = re.compile(r"<[^>]*>")
_NEXT_HEADING = re.compile(r"</th>\s*(?=<th)")


def among(rows: QuerySet[M], ids: Collection[UUID]) -> QuerySet[M]:
    """Return those of some rows that have these ids.

    Given `filter(pk__in=ids)` with more than a few, SQLite would prefer an index of the tenant, and read all its rows.
    """
    return rows.model._default_manager.filter(Exists(rows.filter(pk=OuterRef("pk"))), pk__in=ids)


def has_sources(subject: str) -> Exists:
    """Return a test for whether the subject whose id is in this column has read anything that can be closed to some."""
    return Exists(Provenance.objects.filter(subject_id=OuterRef(subject)).exclude(kind__in=HIDING_NOTHING))


def execution_title(execution: str = "execution") -> Expression:
    """Return the title of the execution that a row refers to, or else its parent's, or else its root's.

    A flow's author chose those words, as they did the question's, so whoever is asked may see them.
    """

    def title_of(column: str) -> NullIf:
        ancestor = Execution.objects.filter(pk=OuterRef(f"{execution}__{column}"))
        return NullIf(Subquery(ancestor.values("title")), Value(""), output_field=TextField())

    is_child = {f"{execution}__parent__isnull": False}
    inherited = Case(When(**is_child, then=Coalesce(title_of("parent"), title_of("root_id"))))
    own = NullIf(f"{execution}__title", Value(""), output_field=TextField())
    return Coalesce(own, inherited, Value(""), output_field=TextField())


def headline(prompt: str, values: Sequence[Sequence[int]] | None = None) -> str:
    """Return the first line that a reader of this prompt would see, as plain text that fits a row."""
    gaps = (gap.start() for gap in _BLANK_LINE.finditer(prompt, 0, _OPENING))
    stop = next((at for at in gaps if not any(start <= at < end for start, end in values or ())), _OPENING)
    slices = values and [(start, min(end, stop)) for start, end in values if start < stop]
    html = _NEXT_HEADING.sub(", ", markdown.render_prompt(prompt[:stop], slices))
    first_line = unescape(_TAG.sub("", html)).strip().partition("\n")[0]
    return Truncator(" ".join(first_line.split())).chars(HEADLINE_LENGTH)
