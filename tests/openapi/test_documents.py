"""Reading a document: its formats, its faults, and where it comes from."""

import gzip
import json

import pytest

from agents.sources.openapi import converter
from qadra import connections
from qadra.core import json_schema
from qadra.core.errors import Invalid
from tests.openapi.conftest import (
    KEY,
    STRING,
    Recorder,
    body,
    call,
    connect,
    openapi,
    operation,
    parameter,
    report,
    swagger,
    tools,
    trust,
)
from tests.standins.base import Reply

ONE = openapi({"/pets": {"get": operation("list")}})
YAML = """\ufeffopenapi: 3.1.0
x-shared: &shared {in: query, required: true}
paths:
  /lamps:
    get:
      operationId: 404
      parameters:
        - <<: *shared
          name: on
          schema: {type: string, enum: [on, NO, 2024-01-01, 007, 12:30, 1, "\\0"]}
        - $ref: "#/components/parameters/200"
components:
  parameters:
    200: {name: y, in: query, schema: {type: [number, "null"], exclusiveMaximum: 1e3}}
"""
ALIAS_BOMB = "openapi: 3.0.0\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def named(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_yaml_is_read_as_openapi_means_it(operator, shop):
    connect(shop.url, YAML)
    schema = tools(operator)["404"]["arguments"]
    assert schema["required"] == ["on"]
    assert schema["properties"] == {
        "on": {"type": "string", "enum": ["on", "NO", "2024-01-01", "007", "12:30", "1", "\ufffd"]},
        "y": {"type": ["number", "null"], "exclusiveMaximum": 1000},
    }


def test_a_connection_that_cannot_work_is_refused_with_the_cause_and_nothing_is_lost(operator, shop):
    connect(shop.url, "\ufeff" + json.dumps(ONE))
    too_many = openapi({f"/{n}": {"get": {}} for n in range(converter.MAX_OPERATIONS + 1)})
    for cause, spec, more in [
        ("not an OpenAPI document", "<html>Sign in</html>", {}),
        ("not valid JSON: line 1", '{"openapi": ', {}),
        ("not valid YAML: line 3", "openapi: 3.0.0\npaths: [\n", {}),
        ("version 4.0.0", {"openapi": "4.0.0"}, {}),
        ("no operation", openapi({}), {}),
        ("5,001 operations", too_many, {}),
        ("aliases written out", ALIAS_BOMB, {}),
        ("names nothing that ends before it", "a: &a [*a]", {}),
        ("nested more than 100", "a: " + "[" * 200 + "]" * 200, {}),
        ("nested more than 100", '{"a": ' + "[" * 100_000, {}),
        ("larger than 32,000,000", "#" * 32_000_001, {}),
        ('needs "spec"', "", {"name": "other"}),
        ('cannot hold "__"', ONE, {"name": "shop__eu"}),
        ('or end in "_"', ONE, {"name": "shop_"}),
        ("not a valid expression", ONE, {"options": {"fails_when": "body.ok =="}}),
        ('reads "ok"', ONE, {"options": {"fails_when": "not ok"}}),
    ]:
        with pytest.raises(Invalid, match=cause):
            connect(shop.url, spec, **more)
    assert (list(tools(operator)), operator.tenant.connections.count()) == (["list"], 1)


def test_each_operation_has_a_name_of_its_own_whatever_the_order(operator, shop):
    ids = ["issues/list-all", "chat.post", "chat_post", "twice", "twice", "é" * 300, None]
    paths = {f"/{n}/{{id}}": {"get": {"operationId": each}} for n, each in enumerate(ids)}

    def names(paths):
        connect(shop.url, openapi(paths))
        return {tool["description"]: name for name, tool in tools(operator).items()}

    found = names(paths)
    assert found == names(dict(reversed(paths.items())))
    plain, altered, exact, first, second, long, missing = (found[f"(GET {path})"] for path in paths)
    assert (plain, exact, missing) == ("issues_list-all", "chat_post", "get_6_id")
    assert (altered[:-8], first[:-8], second[:-8], long[:-8]) == ("chat_post_", "twice_", "twice_", "_" * 121)


def test_what_cannot_be_offered_is_reported_and_no_reference_is_fetched(operator, shop):
    outside = {"$ref": f"{shop.url}/other.json#/x"}
    paths = {
        "/item": outside,
        "/parameter": {"get": operation("a", outside)},
        "/loop": {"get": operation("b", {"$ref": "#/paths/~1loop/get/parameters/0"})},
        "/../up": {"get": operation("c")},
        "//host": {"get": operation("d")},
        "/style": {"get": operation("e", parameter("x", style="matrix"))},
        "/schema": {"post": operation("kept", **body({"properties": {"x": outside}}))},
    }
    connect(shop.url, openapi(paths, servers=[{"url": "https://shop.example/api/v3"}]))
    assert (list(tools(operator)), shop.targets) == (["kept"], [])
    said = report()
    assert 'It offers 1 operation of "Shop". Its document puts /api/v3 before each path' in said
    for text in (said, " ".join(connections.warnings(operator.tenant.connections.get()))):
        assert all(f"{path} is left out" in text for path in list(paths)[:-1])
        assert "POST /schema is checked only in part" in text
    trust("kept")
    shop.replies = [Reply(status=404)]
    assert "its URL probably needs to end with that" in call(operator, "kept", expect=502)["message"]


def test_schemas_become_valid_json_schema_that_checks_a_call(operator, shop):
    pet = {
        "required": ["id", "name", "name"],
        "properties": {
            "id": {"type": "integer", "readOnly": True},
            "name": {"type": "string", "required": True, "pattern": r"^\p{L}+$", "maxLength": "9"},
            "age": {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "nullable": True},
            "mother": {"allOf": [named("Pet")], "nullable": True},
            "toy": {"oneOf": [{"type": "object"}, {"properties": {"size": {"type": "float"}}}]},
        },
    }
    paths = {"/pets": {"post": operation("add", **body(named("Pet")))}}
    connect(shop.url, openapi(paths, components={"schemas": {"Pet": pet}}))
    trust("add")
    assert json_schema.schema_error(tools(operator)["add"]["arguments"]) is None
    call(operator, "add", {"body": {"name": "Rex", "age": None, "toy": {}, "mother": {"name": "Pip", "mother": None}}})
    for wrong in ({}, {"name": "Rex", "age": 0}, {"name": "Rex", "mother": {"name": "Pip", "mother": {"name": 1}}}):
        call(operator, "add", {"body": wrong}, expect=400)


def test_a_part_of_the_wrong_type_never_crashes_the_converter_or_spoils_a_schema():
    schema = {"type": "object", "required": ["a"], "properties": {"a": {"enum": ["x"], "items": STRING, "minimum": 1}}}
    form = body(schema, "multipart/form-data", encoding={"a": {"style": "form"}})
    listed = {"name": "a", "in": "formData", "type": "array", "collectionFormat": "csv"}
    schemes = {"key": {"type": "apiKey", "in": "query", "name": "key"}}
    documents = [
        openapi(
            {"/{a}": {"post": operation("a", parameter("a", "path", style="simple"), **form)}}, servers=[{"url": "/"}]
        ),
        swagger({"/": {"post": operation("a", listed, consumes=["a/b"])}}, securityDefinitions=schemes),
    ]

    def spoiled(value):
        yield from (None, 7, "x", [[]], {"$ref": "#/paths/0"})
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
            for inner in spoiled(value[key]):
                (copy := value.copy())[key] = inner
                yield copy

    schemas = set()
    for document in (each for whole in documents for each in spoiled(whole)):
        try:
            schemas |= {json.dumps(each.schema) for each in converter.convert(json.dumps(document)).operations}
        except Invalid:
            continue
    assert len(schemas) > 20
    assert [each for each in schemas if json_schema.schema_error(json.loads(each))] == []


def test_a_large_documents_list_has_outlines_and_its_calls_are_checked_in_full(operator, shop, monkeypatch):
    monkeypatch.setattr(converter, "LISTED_BYTES", 600)
    links = {f"L{n}": {"type": "object", "properties": {"next": named(f"L{n + 1}"), "n": STRING}} for n in range(2000)}
    connect(shop.url, openapi({"/": {"post": operation("add", **body(named("L0")))}}, components={"schemas": links}))
    trust("add")
    outline, value = tools(operator)["add"]["arguments"], {"n": 1}
    assert len(json.dumps(outline, separators=(",", ":"))) <= 600
    for _ in range(30):
        value = {"next": value}
    assert json_schema.value_error({"body": {"n": 1}}, outline)
    assert json_schema.value_error({"body": value}, outline) is None
    call(operator, "add", {"body": value}, expect=400)


def test_only_the_connections_own_origin_gets_its_credentials_with_the_request_for_a_document(operator, shop):
    with Recorder() as other:
        other.replies = [Reply(gzip.compress(json.dumps(ONE).encode()))]
        shop.replies = [Reply(status=302, headers={"Location": "/moved"}), Reply(ONE)]
        for server in (other, shop):
            connect(f"{shop.url}/v1", f"{server.url}/openapi.json", headers={"X-Key": KEY})
            assert list(tools(operator)) == ["list"]
        assert [[each.headers["X-Key"] for each in server.requests] for server in (other, shop)] == [[None], [KEY] * 2]
        other.replies = [Reply(status=404)]
        with pytest.raises(Invalid, match="HTTP 404"):
            connect(shop.url, f"{other.url}/openapi.json")


def test_a_tenants_admin_reaches_no_private_address_for_a_document_or_a_call(admin, shop, settings):
    def add(spec, **options):
        new = {"name": "shop", "kind": "openapi", "url": shop.url, "options": {"spec": spec}}
        return admin.post("/connections", new, **options)

    settings.QADRA_HTTP_ALLOW = [f"127.0.0.1:{shop.server_port}"]
    with Recorder() as private:
        assert "system administrator" in add(private.url, expect=400)["message"]
        shop.replies = [Reply(status=302, headers={"Location": private.url})]
        add(f"{shop.url}/openapi.json", expect=403)
        assert private.targets == []
    add(json.dumps(ONE), expect=201)
    assert call(admin, "list")["status"] == 200
    settings.QADRA_HTTP_ALLOW = []
    call(admin, "list", expect=403)
