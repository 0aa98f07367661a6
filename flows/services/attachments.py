"""Files in the input of executions: accepting them, who may then read them, and when they are deleted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.files.base import ContentFile
from django.db.models import Exists, OuterRef
from django.utils import timezone

from flows import signals
from flows.graph.fields import Field
from flows.models import Execution, Question
from flows.services import access, visibility
from qadra.core import db, jsonvalues, periodic, storage
from qadra.core.actors import Actor
from qadra.core.errors import Invalid, NotFound
from qadra.core.file_references import MAX_FILES, is_file_id
from qadra.core.storage import FileUse, StoredFile

UNUSED_FOR = timedelta(days=1)


def install() -> None:
    storage.add_access_check(_may_read)
    signals.execution_replayed.connect(_copy_to_replay)
    periodic.add(discard_unused, every=3600)


def resolve(actor: Actor, fields: Sequence[Field], input: Any, *, from_disk: bool) -> tuple[Any, list[StoredFile]]:
    """Return the input with a checked reference in each file field, and a list of those files.

    Only the command line may say `from_disk`, which takes text that is not an id as a local path.
    """
    references: dict[str, Any] = {}
    files: list[StoredFile] = []
    for field in fields:
        if field.takes_files and isinstance(input, dict) and (value := input.get(field.name)) not in (None, ""):
            try:
                given = field.convert(_from_disk(actor, field, value) if from_disk else value)
                found = [storage.readable(actor, each) for each in (given if field.type == "files" else [given])]
            except (ValueError, Invalid, NotFound) as error:
                cause = str(error) if isinstance(error, ValueError) else f"is refused: {error}"
                raise Invalid(f'"{field.name}" {cause}', code="invalid_input", details={field.name: cause}) from None
            each_one = [file.reference() for file in found]
            references[field.name] = each_one if field.type == "files" else each_one[0]
            files += found
    # `|` would make a plain dict of an `ImplicitInput`, whose undeclared keys would then be errors.
    return type(input)(input | references) if references else input, files


def _from_disk(actor: Actor, field: Field, value: Any) -> Any:
    """Store the files that a field's value names by their paths, and return it with their ids in place of those."""

    def stored(each: Any) -> Any:
        if not isinstance(each, str) or is_file_id(each):
            return each
        path = Path(each).expanduser()
        return str(storage.store(actor, path.name, ContentFile(storage.from_disk(path))).id)

    is_several = field.type == "files" and isinstance(value, list) and len(value) <= MAX_FILES
    return [stored(each) for each in value] if is_several else stored(value)


def attach(files: Iterable[StoredFile], root_id: UUID) -> None:
    FileUse.objects.bulk_create([FileUse(file=file, root_id=root_id) for file in files], ignore_conflicts=True)


class IncomingFiles:
    """The files that came with a mail or a webhook's call. They are stored before it is known what will use them."""

    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self.stored: list[StoredFile] = []

    def store(self, name: str, content: bytes) -> dict[str, Any]:
        """Store a file, and return its reference."""
        self.stored.append(file := storage.store(self._actor, name, ContentFile(content)))
        return file.reference()

    def give_to(self, execution: Execution) -> None:
        """Let a new execution read those that its input names, at any depth."""
        text = jsonvalues.dumps(execution.input) if self.stored else ""
        attach((file for file in self.stored if str(file.id) in text), execution.root_id)


@contextmanager
def incoming(actor: Actor) -> Iterator[IncomingFiles]:
    """Take in files, and at the end delete those that no execution was given. `discard_unused` does after a crash."""
    files = IncomingFiles(actor)
    try:
        yield files
    finally:
        if files.stored:
            unused = ~Exists(FileUse.objects.filter(file=OuterRef("pk")))
            db.delete_batch(StoredFile.objects.filter(unused, pk__in=[file.pk for file in files.stored]))


def discard_unused() -> bool:
    """Delete files that no execution was given, or whose executions are gone. Return whether more may be left."""
    live_uses = FileUse.objects.filter(Exists(Execution.objects.filter(pk=OuterRef("root_id"))), file=OuterRef("pk"))
    unused = StoredFile.objects.filter(~Exists(live_uses), created_at__lt=timezone.now() - UNUSED_FOR)
    return db.delete_batch(unused, 200)


def _copy_to_replay(origin: Execution, execution: Execution, **_: Any) -> None:
    attach(StoredFile.objects.filter(uses__root_id=origin.root_id), execution.root_id)


def _may_read(actor: Actor, file: StoredFile, execution_id: UUID | None) -> bool:
    """Return whether the file is in this execution, in one whose state the actor may see, or in a question to them."""
    root_ids = file.uses.values("root_id")
    if execution_id and Execution.objects.filter(pk=execution_id, root_id__in=root_ids).exists():
        return True
    roots = list(access.executions(actor, trials=True).filter(pk__in=root_ids).only(*visibility.EXECUTION_COLUMNS))
    if len(access.withheld(actor, roots)) < len(roots):
        return True
    asked = Question.objects.filter(root_id__in=root_ids, role__in=actor.roles)
    showing = (
        row for row in asked.iterator() if str(file.id) in jsonvalues.dumps([row.prompt, row.details, row.fields])
    )
    return any(not access.withheld_questions(actor, [row]) for row in showing)
