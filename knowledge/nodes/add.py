from collections.abc import Awaitable, Callable
from typing import Annotated, Self

from pydantic import Field, model_validator

from flows.graph.keys import widget
from flows.graph.templates import InputKey, Text
from flows.nodes.contract import Done, Node, NodeError, Step
from knowledge import access, confinement, documents, indexing, readers
from knowledge.documents import Content
from knowledge.holders import Holders
from knowledge.models import NO_COLLECTION
from knowledge.nodes import options
from knowledge.selection import Placement, Selection
from qadra.core import db, storage
from qadra.core.errors import Forbidden
from qadra.core.schemas import parse


class KnowledgeAdd(Node):
    """Adds a text or a file to a collection, in place of the document with the same source.

    Only those who may read all that the execution has retrieved may read it, and a document that it replaces gains no
    reader. A starter who is no operator can replace only their own documents. Adding the same again changes nothing.
    """

    category = "Knowledge"
    keywords = ("index", "rag", "upload", "document")
    headline = ("collection", "source")
    result = "`{document_id, collection, source, title, chunks, changed}`"
    changes_things = True

    text: Annotated[Text | None, widget("multiline")] = Field(None, description="The document's text.")
    file: InputKey | None = Field(None, description="Or the key of state that holds a file.")
    collection: options.Collection | None = Field(
        None, description="It is made if it is new. By default, `default`, unless the execution has read another."
    )
    source: Text = Field(Text(""), description="What it replaces. By default, the file's name or the title.")
    title: Text = Field(Text(""), description="By default, the file's own, or else the source.")
    metadata: options.Metadata | None = Field(None, description="Values to search by. By default, those that it had.")
    roles: options.Roles = Field([], description="Further limits who may read it.")
    encoding: Text = Field(Text(""), description="Of a file that is not UTF-8, such as `cp1252`.")

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if bool(self.text and self.text.source) == (self.file is not None):
            raise ValueError('it needs either "text" or "file"')
        return self

    def run(self, step: Step) -> Awaitable[Done]:
        collection = options.destination(step, self.collection)
        if collection == NO_COLLECTION:
            raise NodeError(
                'it needs a "collection", since its execution has read or is kept to another than "default"'
            )
        metadata = self.metadata.fill(step) if self.metadata and self.metadata.source else None
        placement = parse(Placement, {"collection": collection, "metadata": metadata})
        return db.off_loop(self._add)(step, self._loader(step), placement)

    def _loader(self, step: Step) -> Callable[[], Content]:
        """Read the options from state now, and return a function that reads the content, which may be slow."""
        scope = step.scope
        source, title = self.source.render(scope), self.title.render(scope)[: readers.MAX_TITLE_CHARACTERS]
        if self.source.source and not source.strip():  # or else it would take another name, and replace that
            raise NodeError('"source" gave nothing')
        if self.file is None:
            content = Content.of_text(self.text.render(scope) if self.text else "", title=title, source=source)
            return lambda: content
        file = storage.readable(step.context.actor(), self.file.evaluate(scope), execution_id=step.context.execution_id)
        encoding = self.encoding.render(scope)
        return lambda: Content.of_file(file.name, file.content(), title=title, source=source, encoding=encoding)

    def _add(self, step: Step, load: Callable[[], Content], placement: Placement) -> Done:
        actor, execution_id = step.context.actor(), step.context.execution_id
        _require_no_metadata_limit(confinement.of(execution_id))
        rule = options.inherited_rule(actor, execution_id, self.roles)
        document, job = documents.submit_for_flow(actor, load(), rule, placement)
        report = indexing.run_job(job) if job else indexing.IndexingReport()
        if report.problems:
            raise NodeError(report.problems[-1])
        document = access.document(actor, document.id)
        result = {
            "document_id": str(document.id),
            "collection": document.collection,
            "source": document.source,
            "title": document.title or document.source,
            "chunks": document.passages,
            "changed": job is not None,
        }
        notes = [document.message, Holders(actor.tenant).warning_for(document.audience)]
        return step.done(result, note="\n".join(filter(None, notes)) or None)


def _require_no_metadata_limit(limit: Selection) -> None:
    """Refuse a flow that may see only some of a collection's documents, since it could replace any of the others."""
    if limit.metadata:
        raise Forbidden("the agent that started this flow is confined by metadata, so the flow may add no document")
