"""How arguments reach the service. The styles' expected texts follow the examples of the OpenAPI specification."""

from email import message_from_bytes
from urllib.parse import unquote

from django.core.files.base import ContentFile

from qadra.core import storage
from qadra.core.actors import Actor
from tests.graphs import graph, node
from tests.openapi.conftest import (
    KEY,
    OBJECT,
    STRING,
    STRINGS,
    body,
    call,
    connect,
    openapi,
    operation,
    parameter,
    swagger,
    tools,
    trust,
)

FORM = "application/x-www-form-urlencoded"
LIST, COLOUR = ["blue", "a,b"], {"R": 100, "G": 2.0}
STYLES = [
    ("path", {}, "a/b c?#%é", "/a%2Fb%20c%3F%23%25%C3%A9"),
    ("path", {}, LIST, "/blue,a%2Cb"),
    ("path", {}, COLOUR, "/R,100,G,2"),
    ("path", {"explode": True}, COLOUR, "/R=100,G=2"),
    ("path", {"style": "label"}, LIST, "/.blue,a%2Cb"),
    ("path", {"style": "label", "explode": True}, COLOUR, "/.R=100.G=2"),
    ("path", {"style": "matrix"}, LIST, "/;c=blue,a%2Cb"),
    ("path", {"style": "matrix", "explode": True}, LIST, "/;c=blue;c=a%2Cb"),
    ("query", {}, "a&b=c+d /é", "?c=a%26b%3Dc%2Bd%20%2F%C3%A9"),
    ("query", {"allowReserved": True}, "a/b:c&d#", "?c=a/b:c%26d%23"),
    ("query", {}, False, "?c=false"),
    ("query", {}, 1e-7, "?c=0.0000001"),
    ("query", {}, "", "?c="),
    ("query", {}, LIST, "?c=blue&c=a%2Cb"),
    ("query", {}, COLOUR, "?R=100&G=2"),
    ("query", {"explode": False}, LIST, "?c=blue,a%2Cb"),
    ("query", {"explode": False}, [], ""),
    ("query", {"style": "spaceDelimited"}, LIST, "?c=blue%20a%2Cb"),
    ("query", {"style": "pipeDelimited"}, LIST, "?c=blue%7Ca%2Cb"),
    ("query", {"style": "deepObject"}, {"gte": 1, "in": ["x"]}, "?c%5Bgte%5D=1&c%5Bin%5D%5B0%5D=x"),
    ("query", {"content": {"application/json": {"schema": OBJECT}}}, {"a": 1}, "?c=%7B%22a%22%3A1%7D"),
]
ANY = {"description": "Anything."}


def parts(request):
    whole = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body
    return [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part.get_payload(decode=True))
        for part in message_from_bytes(whole).get_payload()
    ]


def test_each_style_is_written_as_the_specification_says(operator, shop):
    paths = {
        f"/{n}{'/{c}' * (place == 'path')}": {"get": operation(f"op{n}", parameter("c", place, ANY, **style))}
        for n, (place, style, _, _) in enumerate(STYLES)
    }
    connect(shop.url, openapi(paths))
    for n, (_, _, value, _) in enumerate(STYLES):
        call(operator, f"op{n}", {"c": value})
    assert shop.targets == [f"/{n}{expected}" for n, (*_, expected) in enumerate(STYLES)]


def test_swaggers_collection_formats_and_bodies(operator, shop):
    def listed(name, place="query", **more):
        return {"name": name, "in": place, **STRINGS, **more}

    formats = [listed(name, collectionFormat=name) for name in ("ssv", "tsv", "pipes", "multi")]
    fields = [listed("tags", "formData"), {"name": "text", "in": "formData", "required": True, **STRING}]
    paths = {
        "/list": {"get": operation("list", listed("csv"), *formats)},
        "/form": {"post": operation("form", *fields, consumes=[FORM, "application/json"])},
        "/json": {"post": operation("json", parameter("pet", "body", OBJECT))},
        "/text": {"post": operation("text", parameter("text", "body"), consumes=["text/plain"])},
    }
    connect(shop.url, swagger(paths, consumes=["application/json", "text/plain"]))
    trust("form", "json", "text")
    call(operator, "list", dict.fromkeys(["csv", "ssv", "tsv", "pipes", "multi"], ("a", "b")))
    call(operator, "form", {"body": {"tags": ["a", "b"], "text": "1 & 2"}})
    call(operator, "json", {"body": {"name": "Zoë"}})
    call(operator, "text", {"body": "# Zoë"})
    assert shop.targets[0] == "/list?csv=a,b&ssv=a%20b&tsv=a%09b&pipes=a%7Cb&multi=a&multi=b"
    assert [(each.headers["Content-Type"], each.body.decode()) for each in shop.requests[1:]] == [
        (FORM, "tags=a,b&text=1%20%26%202"),
        ("application/json", '{"name":"Zoë"}'),
        ("text/plain; charset=utf-8", "# Zoë"),
    ]
    assert "'body' is a required property" in call(operator, "form", expect=400)["message"]


def test_a_form_has_nested_keys_where_its_encoding_says_so(operator, shop):
    deep = {"style": "deepObject", "explode": True}
    form = body(OBJECT, FORM, encoding={"metadata": deep, "items": deep})
    connect(shop.url, openapi({"/pay": {"post": operation("pay", **form)}}))
    trust("pay")
    items = [{"price": "p1", "tax": {"rates": ["t1"]}}, {"price": "p2", "gift": True}]
    fields = {"metadata": {"order id": "7"}, "items": items, "events": ["a", "b"], "extra": {"a": 1}, "none": None}
    call(operator, "pay", {"body": fields})
    assert unquote(shop.requests[0].body).split("&") == [
        *("metadata[order id]=7", "items[0][price]=p1", "items[0][tax][rates][0]=t1", "items[1][price]=p2"),
        *("items[1][gift]=true", "events=a", "events=b", 'extra={"a":1}'),
    ]
    assert "would be taken for" in call(operator, "pay", {"body": {"items": [], "items[0]": 1}}, expect=400)["message"]
    assert "another field" in call(operator, "pay", {"body": {"metadata": {"a][b": "1"}}}, expect=400)["message"]


def test_a_flows_file_is_uploaded_and_no_one_elses_can_be(operator, shop):
    binary = {"type": "string", "format": "binary"}
    form = body({"properties": {"file": binary, "note": STRING}}, "multipart/form-data")
    paths = {"/form": {"post": operation("form", **form)}, "/raw": {"put": operation("raw", **body(binary, "image/*"))}}
    connect(shop.url, openapi(paths))
    trust("form", "raw")
    actor = Actor(tenant=operator.tenant, user=operator.user, roles=frozenset())
    scan = storage.store(actor, 'a "b".png', ContentFile(b"\x89\x00\r\n"))
    flow = graph(
        "start>form>raw>end",
        start=node("Start", inputs=[{"name": "scan", "type": "file"}]),
        form=node("Tool", tool="shop__form", arguments={"body": {"file": "{{ scan }}", "note": "Zoë"}}),
        raw=node("Tool", tool="shop__raw", arguments={"body": "{{ scan }}"}),
    )
    assert operator.run(flow, {"scan": str(scan.id)})["status"] == "completed"
    assert parts(shop.requests[0]) == [("file", "a %22b%22.png", b"\x89\x00\r\n"), ("note", None, "Zoë".encode())]
    assert shop.requests[1].body == b"\x89\x00\r\n"
    other = storage.store(Actor.system(operator.tenant), "private.png", ContentFile(b"x"))
    assert call(operator, "raw", {"body": {"id": str(other.id)}}, expect=404)["message"] == "there is no such file"


def test_one_name_in_several_places_gives_an_argument_for_each(operator, shop):
    places = [parameter("id", place) for place in ("cookie", "header", "query")]
    put = operation("put", *places, parameter("body"), parameter("X-Tags", "header", STRINGS), **body(OBJECT))
    connect(shop.url, openapi({"/pets/{id}": {"put": put, "parameters": [parameter("id", "path")]}}))
    trust("put")
    arguments = {"id": "1", "query_id": "2", "header_id": "3", "cookie_id": "4; admin=1", "query_body": "5"}
    call(operator, "put", arguments | {"X-Tags": ["a", "b"], "body": {}})
    [request] = shop.requests
    assert (shop.targets, request.body) == (["/pets/1?id=2&body=5"], b"{}")
    assert [request.headers[name] for name in ("id", "Cookie", "X-Tags")] == ["3", "id=4%3B%20admin=1", "a,b"]


def test_a_value_that_would_change_the_request_is_refused_before_anyone_is_asked(operator, shop):
    delete = operation("delete", parameter("id", "path"), parameter("X-Note", "header"), **body(OBJECT))
    connect(shop.url, openapi({"/pets/{id}": {"delete": delete}}))
    in_path = [{"id": value} for value in ("..", ".", "", "../users", "a/../b", "a\\..", "..;")]
    for arguments in (*in_path, {"id": "1", "X-Note": "a\r\nHost: b"}, {"id": "1", "body": {"_method": "PUT"}}, {}):
        operator.post("/approvals", {"tool": "shop__delete", "arguments": arguments}, expect=400)
    assert shop.targets == []


def test_calls_go_to_the_connections_url_whatever_the_document_says(operator, shop):
    servers = {"servers": [{"url": "https://elsewhere.invalid/v9"}]}
    connect(f"{shop.url}/v2/", openapi({"/a b?kind=x#one": {"get": operation("get", **servers), **servers}}, **servers))
    assert call(operator, "get") == {"status": 200, "body": {"ok": True}}
    assert shop.targets == ["/v2/a%20b?kind=x"]


def test_credentials_are_never_arguments_and_no_argument_overrides_them(operator, shop):
    headers = ("Authorization", "host", "X-HTTP-Method-Override", "Sudo", "X-Account", "token")
    given = [parameter(name, "header", required=True) for name in headers]
    given += [parameter(name, required=True) for name in ("token", "api_key", "pass", "version")]
    cursor = parameter("token", description="Where the last page ended.")
    token = {"name": "token", "in": "formData", "required": True, "description": "Authentication token.", **STRING}
    paths = {
        "/all": {"get": operation("all", *given, parameter("filter", schema=OBJECT))},
        "/page": {"get": operation("page", cursor)},
        "/form": {"post": operation("form", token, {"name": "text", "in": "formData", **STRING})},
    }
    schemes = {
        "a": {"type": "apiKey", "in": "header", "name": "sudo"},
        "b": {"type": "apiKey", "in": "query", "name": "pass"},
    }
    own = {"Authorization": f"Bearer {KEY}", "X-Account": "acme-ltd-1"}
    connect(f"{shop.url}?version=7", openapi(paths, components={"securitySchemes": schemes}), headers=own)
    schemas = {name: tool["arguments"]["properties"] for name, tool in tools(operator).items()}
    assert (list(schemas["all"]), list(schemas["page"])) == (["filter"], ["token"])
    assert list(schemas["form"]["body"]["properties"]) == ["text"]
    for name in ("token", "pass", "_method"):
        assert "cannot be given" in call(operator, "all", {"filter": {name: "x"}}, expect=400)["message"]
    assert "would be taken for" in call(operator, "all", {"filter": {"version": "1"}}, expect=400)["message"]
    call(operator, "all")
    assert (shop.targets, {name: shop.requests[0].headers[name] for name in own}) == (["/all?version=7"], own)
