"""Which part of the knowledge base a search covers: some collections, and the documents that have some metadata."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from qadra.core import jsonvalues
from qadra.core.errors import Forbidden, Invalid
from qadra.core.schemas import RequestModel

DEFAULT_COLLECTION = "default"
MAX_COLLECTIONS = 100
MAX_NAMES, MAX_VALUES = 20, 100
MAX_NAME_CHARACTERS, MAX_VALUE_CHARACTERS = 64, 500


def _collection_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.:-]{0,63}", name):
        raise ValueError(f'cannot be "{name[:80]}": use up to 64 letters, digits, "_", "-", "." or ":"')
    return name


def _some_collections(names: Any) -> list[str]:
    """Refuse an empty list, which must never come to mean every collection."""
    names = [names] if isinstance(names, str) else names
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise ValueError("must be the name of a collection, or a list of one or more")
    if len(names) > MAX_COLLECTIONS:
        raise ValueError(f"may name at most {MAX_COLLECTIONS} collections")
    return list(dict.fromkeys(map(_collection_name, names)))


def _flat(metadata: dict[str, Any]) -> dict[str, Any]:
    if len(metadata) > MAX_NAMES:
        raise ValueError(f"may have at most {MAX_NAMES} names")
    for name, given in metadata.items():
        values = given if isinstance(given, list) else [given]
        if not 0 < len(name) <= MAX_NAME_CHARACTERS:
            raise ValueError(f"must have names of 1 to {MAX_NAME_CHARACTERS} characters")
        if not all(isinstance(value, str | int | float) for value in values):
            raise ValueError(f'must have text, a number, true, false or a list of those under "{name}"')
        if len(values) > MAX_VALUES or any(len(text) > MAX_VALUE_CHARACTERS for text in texts_of(given)):
            raise ValueError(f'may have {MAX_VALUES} values of {MAX_VALUE_CHARACTERS} characters under "{name}"')
    return metadata


_TEXT = {"type": "string"}
CollectionName = Annotated[str, AfterValidator(_collection_name)]
CollectionNames = Annotated[
    list[str], BeforeValidator(_some_collections), WithJsonSchema({"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]})
]
Metadata = Annotated[dict[str, Any], AfterValidator(_flat)]


class Placement(RequestModel):
    """Where a document is kept. What is left out stays as it was."""

    collection: CollectionName | None = Field(None, description="By default, where its source is, or else `default`.")
    metadata: Metadata | None = Field(None, description="Names, each with a value or a list, to search by.")


class Selection(RequestModel):
    """A part of the knowledge base. It only narrows what a member may read."""

    collection: CollectionNames | None = Field(None, description="One collection or several. By default, all.")
    metadata: Metadata | None = Field(None, description="What a document must have. Any value of a list will do.")

    @property
    def is_everything(self) -> bool:
        return self.collection is None and not self.metadata

    def within(self, limit: "Selection") -> "Selection":
        """Return the part of this selection that is inside `limit`. Raise `Forbidden` if no part is."""
        collection = self.collection or limit.collection
        if collection and limit.collection:
            collection = [name for name in collection if name in limit.collection]
            if not collection:
                raise Forbidden(f"only these collections may be used here: {', '.join(limit.collection)}")
        asked, allowed = self.metadata or {}, limit.metadata or {}
        metadata = allowed | asked
        for name in asked.keys() & allowed.keys():
            metadata[name] = [text for text in texts_of(asked[name]) if text in texts_of(allowed[name])]
            if not metadata[name]:
                raise Forbidden(f'only documents whose "{name}" is {" or ".join(texts_of(allowed[name]))} may be used')
        return Selection.model_construct(collection=collection, metadata=metadata or None)


EVERYTHING = Selection.model_construct()


def texts_of(value: Any) -> list[str]:
    """Return a name's values as text, which is how they are compared, so that 2026 and "2026" are the same."""
    values = value if isinstance(value, list) else [value]
    return [each if isinstance(each, str) else jsonvalues.dumps(each) for each in values]


def metadata_from(pairs: Iterable[str]) -> dict[str, Any] | None:
    """Return the metadata that a person typed as NAME=VALUE, or None for none. A repeated name gives a list."""
    found: dict[str, list[str]] = {}
    for pair in filter(str.strip, pairs):
        name, equals, value = jsonvalues.clean_text(pair).partition("=")
        if not equals:
            raise Invalid(f'metadata is written as NAME=VALUE, not as "{pair.strip()[:80]}"')
        found.setdefault(name.strip(), []).append(value.strip())
    return {name: values if values[1:] else values[0] for name, values in found.items()} or None


def as_pairs(metadata: dict[str, Any]) -> list[str]:
    return [f"{name}={text}" for name, value in metadata.items() for text in texts_of(value)]
