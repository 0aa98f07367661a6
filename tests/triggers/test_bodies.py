import httpx

from flows.triggers.bodies import FORM, MAX_BYTES
from qadra.core.storage import StoredFile
from tests.graphs import graph, node
from tests.triggers.conftest import add, call, change, execution_of


def multipart(data=None, files=()):
    request = httpx.Request("POST", "http://x", data=data, files=files)
    return {"body": request.read(), "content_type": request.headers["Content-Type"]}


BY_HAND = "multipart/form-data; boundary=b"


def part(disposition, rest=b"\r\n\r\nx"):
    return b"--b\r\nContent-Disposition: form-data; " + disposition + rest + b"\r\n--b--\r\n"


def test_forms_and_text_become_the_body_and_json_stays_json_whatever_its_type(operator):
    def input_of(receipt):
        return operator.get(f"/flows/executions/{receipt['execution_id']}")["input"]

    hook = add(operator, input={"body": "{{ body }}"})
    for content, content_type, right in [
        (b"name=J%C3%BCrgen+M&tag=a&tag=b&empty=", FORM, {"name": "Jürgen M", "tag": ["a", "b"], "empty": ""}),
        (b"gr%F6%DFe=%E9", f"{FORM}; charset=iso-8859-1", {"größe": "é"}),
        (b'{"a": "1&b=2"}', FORM, {"a": "1&b=2"}),
        (b'{"a": 1}', "text/plain", {"a": 1}),
        (b'{"a": 1}', BY_HAND, {"a": 1}),
        (b'{"a": "\xe9"}', "text/plain; charset=iso-8859-1", {"a": "é"}),
        (part(b"name=a", b"\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\n\xe9"), BY_HAND, {"a": "é"}),
        (part(b"name=a", b"\r\nContent-Transfer-Encoding: base64\r\n\r\nw6k="), BY_HAND, {"a": "é"}),
        (part(b'name="a"; filename=""', b"\r\n\r\n"), BY_HAND, {"a": ""}),
        (b"--b\r\n\r\n--b--\r\n", BY_HAND, {}),
        ("[warn] größe".encode(), "text/plain", "[warn] größe"),
        (b'<?xml version="1.0" encoding="iso-8859-1"?><a>\xe9</a>', "application/xml", "<a>é</a>"),
    ]:
        body = input_of(call(hook, content, content_type=content_type))["body"]
        assert (body.rpartition("?>")[2] if isinstance(body, str) else body) == right
    change(operator, hook, input=None)
    assert input_of(call(hook, b"Disk full", content_type="text/plain")) == {"body": "Disk full"}
    change(operator, hook, input={"tags": "{{ body_all.tag }}"})
    assert input_of(call(hook, b"tag=a", content_type=FORM)) == {"tags": ["a"]}
    change(operator, hook, input={"name": "{{ body.a.name }}"})
    for named, right in [(b"filename*=UTF-8''%E6%97%A5.pdf", "日.pdf"), (b'filename="C:\\a\\R&D;.pdf"', "R&D;.pdf")]:
        assert input_of(call(hook, part(b"name=a; " + named), content_type=BY_HAND)) == {"name": right}


def test_a_forms_files_are_stored_for_the_execution_that_takes_them(operator, member):
    inputs = ["größe", {"name": "invoice", "type": "file"}, {"name": "pages", "type": "array"}]
    hook = add(operator, graph("start>end", start=node("Start", inputs=inputs)))
    scan = b"%PDF\x00\xff\r\n" + bytes(MAX_BYTES)
    files = [("invoice", ("../Größe.pdf", scan)), ("pages", ("1.png", b"1")), ("pages", ("2.png", b""))]
    form = multipart({"größe": "é"}, [*files, ("undeclared", ("x.txt", b"x"))])
    call(hook | {"secret": "wrong"}, **form, expect=401)
    assert not StoredFile.objects.exists()

    given = execution_of(operator, call(hook, **form, headers={"Idempotency-Key": "k"}))["input"]
    call(hook, **form, headers={"Idempotency-Key": "k"}, expect=200)
    assert (given["größe"], given["invoice"]["name"]) == ("é", "Größe.pdf")
    assert [page["name"] for page in given["pages"]] == ["1.png", "2.png"]
    colleague = member("otis", "operator")
    assert colleague.send("GET", f"/files/{given['invoice']['id']}").content == scan
    assert colleague.send("GET", f"/files/{given['pages'][0]['id']}").content == b"1"
    assert StoredFile.objects.count() == 3


def test_a_body_that_cannot_be_read_whole_is_refused_with_the_cause(operator, settings):
    hook, settings.QADRA_MAX_FILE_BYTES = add(operator), 10
    form = multipart(files=[("a", ("a.txt", b"small"))])
    for sent, status, cause in [
        ({"body": b'{"a": ', "content_type": FORM}, 400, "not valid JSON"),
        ({"body": b"a=%E9", "content_type": FORM}, 400, 'the field "a" is not utf-8 text'),
        ({"body": b"a=1&" * 1001, "content_type": FORM}, 400, "1,000 fields"),
        ({"body": b"\x89PNG\x00", "content_type": "image/png"}, 400, "as a file of a multipart form"),
        ({"body": part(b'name="a"; filename="caf\xe9.pdf"'), "content_type": BY_HAND}, 400, "part 1 is not utf-8"),
        ({"body": part(b'name="a"').replace(b"\r", b""), "content_type": BY_HAND}, 400, "part 1 has no empty line"),
        ({"body": part(b'filename="a.pdf"'), "content_type": BY_HAND}, 400, "part 1 has no name"),
        (form | {"body": form["body"][:-20]}, 400, "does not end"),
        (multipart(files=[("a", ("a.txt", b"x"))] * 101), 400, "100 files"),
        (multipart(files=[("a", ("a.txt", b"x")), ("b", ("b.txt", bytes(11)))]), 413, "b.txt is larger than 10"),
        (multipart({"a": "x" * MAX_BYTES, "b": "x"}, [("c", ("c.txt", b"x"))]), 413, "the form's text"),
    ]:
        assert cause in call(hook, **sent, expect=status)["message"]
    assert not StoredFile.objects.exists()
