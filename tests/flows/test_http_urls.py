"""What reaches a service, byte for byte, and how its reply is read."""

import json
import socketserver
import threading

import pytest

from qadra import connections
from qadra.connections import http
from qadra.core import eventloop
from tests.graphs import line, node
from tests.standins.base import Reply

SIGNED = "/a%2Fb/%7Ec%40d%3d?X-Credential=AK%2F2030%2Fs3&sig=q%2Bw%3D%3D&to=a%40b&plus=a+b%20c&bare&x[]=1"
KEY = "hunter2hunter2"


class Wire(socketserver.ThreadingTCPServer):
    """Keeps each request's first line as it came. It redirects once for each of `locations`, and may not reply."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WireHandler)
        self.url, self.targets, self.locations = f"http://127.0.0.1:{self.server_address[1]}", [], []


class WireHandler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.targets.append(target := self.rfile.readline().split()[1].decode())
        while self.rfile.readline().strip():
            pass
        status = b"302 Found\r\nLocation: " + self.server.locations.pop(0) if self.server.locations else b"200 OK"
        if target != "/hang-up":
            self.wfile.write(b"HTTP/1.0 " + status + b"\r\n\r\n")


@pytest.fixture
def wire(settings):
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    with Wire() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def run(api, *configs, input=None):
    return api.run(line(*(node("Http", **config) for config in configs)), input)


def test_a_url_is_sent_as_it_was_given_but_for_what_no_url_may_hold(operator, wire):
    done = run(
        operator,
        {"url": "{{ link }}"},
        {"url": "{{ link }}", "query": {"more": "a&b=%2F"}},
        {"url": wire.url + "/files/{{ name }}?to={{ name }}"},
        {"url": wire.url + '/a b/é/100%/./c/../d?q=é "x"#part'},
        input={"link": wire.url + SIGNED, "name": "a/b@c=d"},
    )
    assert done["status"] == "completed"
    assert wire.targets == [
        SIGNED,
        f"{SIGNED}&more=a%26b%3D%252F",
        "/files/a%2Fb%40c%3Dd?to=a%2Fb%40c%3Dd",
        "/a%20b/%C3%A9/100%25/d?q=%C3%A9%20%22x%22",
    ]


def test_a_connections_own_path_and_query_are_kept_too_and_no_path_leaves_its_origin(operator, wire):
    connections.save(operator.tenant, "files", f"{wire.url}/v%2F1?sig=a%2Fb%3D")
    urls = {
        "": "/v%2F1?sig=a%2Fb%3D",
        "x%2Fy?to=a%40b": "/v%2F1/x%2Fy?to=a%40b&sig=a%2Fb%3D",
        f"{wire.url}/z?s%69g=mine&to=a%40b&sig=too": "/z?sig=a%2Fb%3D&to=a%40b",
        "documents:get": "/v%2F1/documents:get?sig=a%2Fb%3D",
        "../../@127.0.0.1/x": "/@127.0.0.1/x?sig=a%2Fb%3D",
    }
    run(operator, *({"connection": "files", "url": url} for url in urls))
    assert wire.targets == list(urls.values())
    assert "leads elsewhere" in run(operator, {"connection": "files", "url": wire.url.removeprefix("http:")})["error"]


def test_a_redirect_is_followed_byte_for_byte(operator, wire):
    wire.locations += [(wire.url + SIGNED).encode(), b"e%2Ff?g=%3D", b"?h=%40", b"/caf\xe9 \xc3\xa9"]
    run(operator, {"url": wire.url})
    assert wire.targets == ["/", SIGNED, "/a%2Fb/e%2Ff?g=%3D", "/a%2Fb/e%2Ff?h=%40", "/caf%E9%20%C3%A9"]


def test_the_proxy_and_a_documents_fetch_get_the_same_bytes(operator, wire, service, settings):
    operator.run(line(node("ReadDocument", url="{{ link }}")), {"link": wire.url + SIGNED})
    settings.QADRA_HTTP_PROXY, settings.QADRA_NO_PROXY = wire.url, []
    run(operator, {"url": service.url + SIGNED})
    assert wire.targets == [SIGNED, service.url + SIGNED]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_a_write_whose_reply_is_lost_is_not_sent_again_by_the_client(wire, method):
    with pytest.raises(http.NoReply):
        eventloop.submit(http.send(http.Request(url=f"{wire.url}/hang-up", method=method), max_bytes=100)).result()
    assert wire.targets == ["/hang-up"]


def reply(body, content_type, status=200):
    return Reply(body, status, {"Content-Type": content_type} if content_type else {})


def test_a_reply_is_read_in_the_encoding_that_it_says_or_the_node_gives(operator, service):
    page, feed = '<meta charset="cp1252">Zoë €', '<?xml version="1.0" encoding="koi8-r"?><a>Зоя</a>'
    cases = [
        (reply("Zoë".encode("latin-1"), "text/plain; charset=ISO-8859-1"), None, "Zoë"),
        (reply("Zoë".encode(), "text/plain"), None, "Zoë"),
        (reply("Zoë".encode("utf-8-sig"), "text/csv; charset=latin-1"), None, "Zoë"),
        (reply('["Zoë"]'.encode("utf-16"), "application/json; charset=utf-8"), None, ["Zoë"]),
        (reply(page.encode("cp1252"), "text/html"), None, page),
        (reply(feed.encode("koi8-r"), "application/atom+xml"), None, feed),
        (reply('["Zoë €"]'.encode("cp1252"), "application/json; charset=utf-8"), "cp1252", ["Zoë €"]),
        (reply("Zoë".encode(), "text/plain; charset=latin-1"), "utf-8", "Zoë"),
        (reply("Zoë".encode("cp1252"), "application/octet-stream"), "cp1252", "Zoë"),
        (reply("“Zoë” €".encode("cp1252"), "text/plain; charset=iso-8859-1"), None, "“Zoë” €"),
        (reply('["Zoë"]'.encode(), "application/json; charset=iso-8859-1"), None, ["Zoë"]),
        (reply("Её".encode("cp1251"), "text/plain; charset=windows-1251"), None, "Её"),  # valid as UTF-8 too
        (reply(b"a\0b", "text/plain"), "utf-8", "a\ufffdb"),
        (reply(b"\x89PNG\r\n\x1a\n\0", "image/png"), None, None),
    ]
    service.replies["/"] = [given for given, _, _ in cases]
    output = run(operator, *({"url": service.url, "encoding": encoding} for _, encoding, _ in cases))["output"]
    assert [output[f"n{number}"]["body"] for number in range(1, len(cases) + 1)] == [body for _, _, body in cases]


def test_a_reply_that_cannot_be_read_fails_and_names_the_option(operator, service):
    flow = operator.save(line(node("Http", url=service.url)))
    for given in [
        reply("Zoë".encode("cp1252"), "text/csv; charset=utf-8"),
        reply('["Zoë"]'.encode("cp1252"), "application/json"),
        reply("Zoë".encode("cp1252"), None),
        reply("Zoe".encode("utf-16-le"), "text/plain"),
        reply("Zoë".encode(), "text/plain; charset=iso-8859-1"),
        reply("Zoë".encode(), "text/plain; charset=iso-8859-15"),
        reply("Зоя".encode(), "text/plain; charset=windows-1251"),
        reply("あい".encode("shift_jis") + b"\x81\x42", "text/plain; charset=iso-8859-1"),
        reply(b"Zoe", "text/plain; charset=klingon"),
    ]:
        service.replies["/"] = [given]
        assert 'set "encoding"' in operator.run(flow)["error"]
    service.replies["/"] = [reply("Zoë left".encode("cp1252"), "text/plain; charset=klingon", 404)]
    assert operator.run(flow)["error"].endswith("HTTP 404: Zo\ufffd left")
    [problem] = operator.post("/flows/validate", {"flow_data": line(node("Http", url=service.url, encoding="hex"))})[
        "problems"
    ]
    assert 'there is no encoding "hex"' in problem["message"]


def test_no_encoding_brings_a_secret_back(operator, service):
    connections.save(operator.tenant, "crm", service.url, headers={"X-Key": KEY})

    def read(sent_in, encoding, status=200):
        service.replies["/"] = [reply(f"ë {KEY} .".encode(sent_in), "text/plain", status)]
        done = run(operator, {"connection": "crm", "encoding": encoding})
        assert "hunter2" not in json.dumps([done, operator.events(done)]).replace("\\ufffd", "")
        return done["error"] or done["output"]["n1"]["body"]

    assert read("cp1252", "cp1252") == read("utf-16", None) == "ë [redacted] ."
    assert "[redacted]" in read("cp1252", None, 401)
    assert "[redacted]" in read("utf-16-le", None, 401)
    assert 'set "encoding"' in read("utf-16-le", "latin-1")
    for sent_in, encoding in [("cp1252", None), ("cp1252", "utf-16"), ("utf-8", "cp037"), ("utf-16-le", "utf-16-be")]:
        assert 'set "encoding"' in read(sent_in, encoding)
