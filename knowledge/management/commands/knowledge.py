import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from knowledge import access, audiences, collections, documents, indexing, readers, search, vectors
from knowledge.holders import Holders
from knowledge.indexing import IndexingReport
from knowledge.schemas import DocumentResponse
from knowledge.selection import DEFAULT_COLLECTION, Placement, Selection, metadata_from
from qadra.core import members, storage
from qadra.core.commands import BAD_INPUT, FAILED, Subcommands, add_roles, printable, symbol
from qadra.core.errors import Invalid, NotFound, QadraError
from qadra.core.jsonvalues import clean_text
from qadra.core.schemas import parse


class Command(Subcommands):
    help = "Add documents to the knowledge base, and search it."

    def add_actions(self) -> None:
        add = self.action("add", self.add)
        add.add_argument("paths", metavar="PATH", nargs="+", type=Path)
        add_roles(add, "who may read them (default: everyone in the tenant, or whoever could before)")
        add.add_argument("--user", dest="users", metavar="USER", action="extend", nargs="+", default=[])
        add.add_argument("--everyone", action="store_true", help="open a source that was restricted")
        add.add_argument("--encoding", default="", help="of text that is not UTF-8, such as cp1252")
        add.add_argument("--collection", metavar="NAME", help="(default: where each was before, or else default)")
        _add_metadata(add, "to search by (default: what each had before)")
        find = self.action("search", self.search)
        find.add_argument("query", metavar="QUERY")
        find.add_argument("--limit", type=int, default=search.DEFAULT_LIMIT, metavar="N")
        find.add_argument("--user", help="search only what this member may read")
        find.add_argument("--collection", metavar="NAME", action="append", help="search only this; it can be repeated")
        _add_metadata(find, "search only the documents that have this")
        self.action("list", self.list_documents).add_argument("--collection", metavar="NAME", help="list only this")
        remove = self.action("remove", self.remove)
        remove.add_argument("source", metavar="SOURCE")
        remove.add_argument("--collection", metavar="NAME", help="if several have this source")
        reindex = self.action("reindex", self.reindex)
        reindex.add_argument("--all", dest="everything", action="store_true", help="also those that have a vector")

    def add(
        self,
        paths: list[Path],
        roles: list[str],
        users: list[str],
        everyone: bool,
        encoding: str,
        collection: str | None,
        metadata: list[str],
        **_: Any,
    ) -> None:
        """Index files, folders, or JSON Lines of {id, title, text}. Exits with 1 if some could not be read."""
        if everyone and (roles or users):
            raise Invalid("--everyone cannot go with --role or --user")
        placement = parse(Placement, {"collection": collection, "metadata": metadata_from(metadata)})
        actor, total = self.actor(create_tenant=True), IndexingReport()
        holders = Holders(actor.tenant)
        rule = audiences.rule_for(actor.tenant, roles, users) if roles or users or everyone else None
        found, added = _sources(paths, total.problems), []
        sizes = [max(path.stat().st_size, 1) if path.is_file() else 1 for path in found.values()]
        with _progress_bar() as show:
            before, all_bytes = 0, sum(sizes)
            for (source, path), size in zip(found.items(), sizes, strict=True):
                try:
                    kind, data = readers.kind_of(source), storage.from_disk(path)
                    content = documents.Content(source=source, kind=kind, data=data, encoding=encoding)
                    document, job = documents.submit(actor, content, rule, placement, claimed=True)
                    report = IndexingReport(unchanged=1)
                    if job:
                        report = indexing.run_job(job, lambda done: show(source, (before + done * size) / all_bytes))  # noqa: B023
                    added.append(DocumentResponse.of(access.document(actor, document.id), holders))
                except QadraError as error:
                    report = IndexingReport(problems=[error.message])
                total += report
                show(source, (before := before + size) / all_bytes)
        notes = (holders.warning(roles) or "").splitlines()
        if rule is None:
            notes += [f"{row.source} keeps its readers; --everyone opens it" for row in added if row.roles or row.users]
        if collection is None:
            elsewhere = (row for row in added if row.collection != DEFAULT_COLLECTION)
            notes += [f"{row.source} stays in the collection {row.collection}" for row in elsewhere]
        self._report_added(total, added, notes)

    def _report_added(self, total: IndexingReport, added: list[DocumentResponse], more_notes: list[str]) -> None:
        total.problems = list(map(clean_text, total.problems))  # a file's name need not be UTF-8
        notes = [*total.problems, *total.omissions, *filter(None, [total.warning])]
        for note in (*notes, *more_notes):
            self.stderr.write(f"qadra: {printable(note)}")
        self.report(
            {**vars(total), "results": [row.as_json() for row in added]},
            f"{total.indexed:,} indexed, {total.unchanged:,} unchanged, {len(total.problems):,} failed.",
        )
        if total.problems:
            sys.exit(FAILED if total.indexed or total.unchanged else BAD_INPUT)

    def search(
        self, query: str, limit: int, user: str | None, collection: list[str] | None, metadata: list[str], **_: Any
    ) -> None:
        """Search the documents, by keywords and meaning together."""
        actor = members.actor_named(self.tenant_name, user)
        selection = parse(Selection, {"collection": collection, "metadata": metadata_from(metadata)})
        found = search.search(actor, clean_text(query), limit, collections.require_known(actor, selection))
        if found.warning:
            self.stderr.write(f"qadra: {printable(found.warning)}")
        lines = []
        for hit in found.results:
            labels = dict.fromkeys(filter(None, [hit.source, f"page {hit.page}" if hit.page else "", hit.title]))
            labels |= {} if hit.collection == DEFAULT_COLLECTION else {f"in {hit.collection}": None}
            text = " ".join(hit.text.split())
            lines += [f"{hit.score:.2f}  {', '.join(labels)}", f"      {text[:220]}{symbol('…') if text[220:] else ''}"]
        self.report(found.as_json(), "\n".join(lines) or "Nothing found.")

    def list_documents(self, collection: str | None, **_: Any) -> None:
        """List the documents. A JSON Lines file stands for its records."""
        actor = self.actor()
        selection = collections.require_known(actor, parse(Selection, {"collection": collection}))
        found, holders = (
            access.documents(actor, selection).filter(parent=None).order_by("-created_at"),
            Holders(actor.tenant),
        )
        rows = [DocumentResponse.of(document, holders).as_json() for document in found]
        self.report_list(
            rows, ["source", "status", "chunks", "roles", "users", "collection"], empty="No documents yet."
        )

    def remove(self, source: str, collection: str | None, **_: Any) -> None:
        """Remove a document, or a JSON Lines file with its records."""
        actor = self.actor()
        if not (document := documents.find(actor, clean_text(source), collection and clean_text(collection))):
            raise NotFound(f'there is no document "{source}"; `qadra knowledge list` names them')
        documents.delete(actor, document)
        self.report(DocumentResponse.of(document, Holders(actor.tenant)).as_json(), f"Removed {source}.")

    def reindex(self, everything: bool, **_: Any) -> None:
        """Embed the passages that have no vector from the configured model."""
        with _progress_bar() as show:
            count = vectors.reindex(self.actor().tenant, everything=everything, progress=lambda done: show("", done))
        self.report({"embedded": count}, f"Embedded {count:,} passages.")


def _add_metadata(parser: ArgumentParser, help: str) -> None:
    parser.add_argument("--metadata", metavar="NAME=VALUE", action="append", default=[], help=help)


def _sources(paths: list[Path], problems: list[str]) -> dict[str, Path]:
    """Map each source (a file's name, or its path below the given folder) to its file. Hidden files are left out."""
    found: dict[str, Path] = {}
    for root in map(Path.expanduser, paths):
        named = {root.name: root}
        if root.is_dir():
            below = (path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file())
            visible = (path for path in below if not any(part.startswith((".", "~$")) for part in path.parts))
            if not (named := {path.as_posix(): root / path for path in visible}):
                problems.append(f"{root}: the folder holds no file")
        for source, path in named.items():
            if found.setdefault(source, path).resolve() != path.resolve():
                problems.append(f"{path}: {found[source]} has the same name; add a folder that holds them both")
    return found


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn())
    name = progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(*columns, name, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1)
        yield lambda source, done: bar.update(task, description=printable(source)[-40:], completed=done)
