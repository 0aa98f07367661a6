"""Reading what an operation takes as its body."""

import re
from dataclasses import dataclass, field
from typing import Any

from agents.sources.openapi import reserved, styles
from agents.sources.openapi.document import as_list, as_object, as_text
from agents.sources.openapi.operations import Body, without_properties
from agents.sources.openapi.schemas import FILE, Schema, SchemaConverter, is_file
from qadra.core.errors import Invalid

JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"

_MEDIA_TYPE = re.compile(r"[\w.+*-]+/[\w.+*-]+( *;[ -~]*)?", re.ASCII)
_PREFERRED = ("json", "form", "multipart", "raw")


@dataclass(frozen=True)
class BodyArgument:
    body: Body
    schema: Schema
    is_required: bool
    credentials: list[str] = field(default_factory=list)
    """The fields that were taken out of its schema."""


def from_request_body(given: dict[str, Any], schemas: SchemaConverter) -> BodyArgument | None:
    """Read OpenAPI 3's `requestBody`. Of several media types, JSON is taken first."""
    if not (content := as_object(given.get("content"))):
        return None
    if not (offered := [media_type for media_type in content if _MEDIA_TYPE.fullmatch(media_type)]):
        raise Invalid("its body has no valid media type")
    media_type = min(offered, key=lambda each: (_PREFERRED.index(_format(each)), each != JSON))
    media, is_required = as_object(content[media_type]), given.get("required") is True
    declared = schemas.resolve(media.get("schema"))
    if description := as_text(given.get("description")):
        declared = {"description": description} | declared
    body_format = _format(media_type)
    if body_format == "raw" or is_file(declared):
        sent_as = "application/octet-stream" if "*" in media_type else media_type
        schema = schemas.convert(FILE | {"description": f"{as_text(declared.get('description'))} Sent as {sent_as}."})
        return BodyArgument(Body(media_type=sent_as, format="raw"), schema, is_required)
    if body_format == "json":
        body = Body(media_type=JSON if "*" in media_type else media_type, format="json")
        return BodyArgument(body, schemas.convert(declared), is_required)
    fields = _fields(declared, schemas)
    credentials = [name for name, inner in fields.items() if reserved.is_credential_field(name, inner)]
    found = {name: styles.of_field(as_object(each)) for name, each in as_object(media.get("encoding")).items()}
    body = Body(
        media_type=FORM if body_format == "form" else MULTIPART,
        format=body_format,
        styles={name: style for name, style in found.items() if style},
        files=[
            name for name, inner in fields.items() if is_file(inner) or is_file(schemas.resolve(inner.get("items")))
        ],
    )
    schema = without_properties(schemas.convert(declared) | {"type": "object"}, credentials)
    return BodyArgument(body, schema, is_required, credentials)


def from_parameters(
    parameters: list[dict[str, Any]], consumes: list[Any], schemas: SchemaConverter
) -> BodyArgument | None:
    """Read Swagger's `body` or `formData` parameters, by making a `requestBody` of them."""
    consumes = [media_type for media_type in consumes if as_text(media_type)]
    for parameter in (each for each in parameters if each["in"] == "body"):
        takes = [media_type for media_type in consumes if _format(media_type) != "multipart"] or [JSON]
        if schemas.resolve(parameter.get("schema")).get("type") == "string" and "text/plain" in takes:
            takes = ["text/plain"]
        content = {media_type: {"schema": parameter.get("schema")} for media_type in takes}
        return from_request_body(parameter | {"content": content}, schemas)
    if not (fields := {each["name"]: each for each in parameters if each["in"] == "formData"}):
        return None
    formats, files = set(map(_format, consumes)), [name for name, each in fields.items() if is_file(each)]
    is_multipart = files or ("multipart" in formats and "form" not in formats)
    body = Body(
        media_type=MULTIPART if is_multipart else FORM,
        format="multipart" if is_multipart else "form",
        styles={name: styles.of_swagger(each) for name, each in fields.items() if each.get("type") == "array"},
        files=files,
    )
    required = [name for name, each in fields.items() if each.get("required") is True]
    declared = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
    return BodyArgument(body, schemas.convert(declared), bool(required))


def _fields(schema: dict[str, Any], schemas: SchemaConverter) -> dict[str, dict[str, Any]]:
    """Return the fields of a form's schema, with those of the schemas that it combines."""
    branches = [branch for keyword in ("allOf", "anyOf", "oneOf") for branch in as_list(schema.get(keyword))]
    return {
        name: schemas.resolve(inner)
        for part in (*map(schemas.resolve, branches), schema)
        for name, inner in as_object(part.get("properties")).items()
    }


def _format(media_type: str) -> Any:
    bare = media_type.partition(";")[0].strip().lower()
    if bare.endswith(("/json", "+json")) or bare == "*/*":
        return "json"
    return {FORM: "form", MULTIPART: "multipart"}.get(bare, "raw")
