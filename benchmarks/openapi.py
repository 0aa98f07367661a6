"""Count the operations of OpenAPI documents that become valid tools and correct requests, and time a large document.

    python -m benchmarks.openapi [FOLDER…] [--gitea] [--postgres] [--no-timing]

Each .json or .yaml file under a FOLDER is a document, and may be gzipped. Every operation is called once through the
Tool Policy, with sample values for all its arguments, against a server on loopback. `openapi_checks` compares each
schema with the document, and decodes what arrived by the document alone.
"""

import argparse
import gzip
import json
import logging
import statistics
import time
from collections import Counter
from pathlib import Path

import httpx
import yaml

from benchmarks import knowledge_setup, openapi_checks
from tests.standins.base import Reply, StandIn

OPERATIONS, MEGABYTES = 1_200, 13


class Service(StandIn):
    def respond(self, request):
        request.query = request.headers.target.partition("?")[2]
        return Reply(status=204)

    def __init__(self):
        super().__init__()

        class Handler(self.RequestHandlerClass):
            def parse_request(self):
                is_parsed = super().parse_request()
                self.headers.target = self.path  # the stand-in's own parsing drops empty values
                return is_parsed

        self.RequestHandlerClass = Handler


def connect(actor, service, text, name="api"):
    from qadra.connections import editing
    from qadra.connections.schemas import NewConnection

    return editing.add(actor, NewConnection(name=name, kind="openapi", url=service.url, options={"spec": text}))


def call(actor, name, arguments):
    from agents.tools import direct

    return direct.execute(actor, name, direct.ExecuteToolRequest(arguments=arguments))


def count(actor, service, label, text):
    from agents.tools import outlines, registry, rules
    from qadra.core import json_schema
    from qadra.core.errors import QadraError

    document = json.loads(text) if text.lstrip().startswith("{") else yaml.load(text, yaml.CSafeLoader)
    connection, counts = connect(actor, service, text), Counter()
    names = {tool.description.rpartition("(")[2]: name for name, tool in registry.tools(actor.tenant).items()}
    for operation in openapi_checks.operations(document):
        counts["operations"] += 1
        try:
            schema = registry.find(actor.tenant, name := names[f"{operation.route})"]).schema()
            outline = outlines.shorten(schema, 2_000)
            assert not (fault := json_schema.schema_error(schema) or json_schema.schema_error(outline)), fault
            operation.check_schema(schema)
            counts["valid schemas"] += 1
            arguments = openapi_checks.sample(schema, schema)
            assert not (fault := json_schema.value_error(arguments, outline)), fault
            rules.change(actor, name, rules.RuleChange(approval="never"))
            call(actor, name, arguments)
            counts["parameters withheld"] += operation.check(arguments, service.requests.pop())
            counts["correct requests"] += 1
        except (AssertionError, KeyError, ValueError, QadraError) as error:
            print(f"  {operation.route}: {type(error).__name__}: {str(error)[:300]}")
    connection.delete()
    print(f"{label}: {', '.join(f'{number:,} {what}' for what, number in counts.items())}")
    return counts


def generated(operations):
    """A document whose bodies refer to 400 schemas, which refer to each other in cycles, as Stripe's do."""

    def named(number):
        return {"$ref": f"#/components/schemas/Thing{number % 400}"}

    def fields(number, amount):
        text = "says what this part of the record holds, and when the service leaves it out"
        return {
            f"field_{n}": {"type": "string", "description": f"Field {n} of {number} {text}."} for n in range(amount)
        }

    def path(number):
        reply = {"type": "object", "properties": fields(number, 66)}
        body = {"type": "object", "properties": fields(number, 5) | {"thing": named(number)}}
        post = {
            "operationId": f"things/update-{number}",
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "requestBody": {"content": {"application/json": {"schema": body}}},
            "responses": {"200": {"description": "Done.", "content": {"application/json": {"schema": reply}}}},
        }
        return {"post": post}

    schemas = {
        f"Thing{n}": {"type": "object", "properties": fields(n, 10) | {"a": named(n + 1), "b": named(n * 7)}}
        for n in range(400)
    }
    paths = {f"/things/{number}/{{id}}": path(number) for number in range(operations)}
    return {"openapi": "3.0.3", "info": {"title": "Things"}, "paths": paths, "components": {"schemas": schemas}}


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_a_large_document(actor, service):
    from agents.tools import direct, policy, rules
    from agents.tools.contract import Caller
    from qadra.core import members
    from qadra.core.actors import Actor

    document = generated(OPERATIONS)
    for form, text in (("YAML", yaml.dump(document, Dumper=yaml.CSafeDumper)), ("JSON", json.dumps(document))):
        actor.tenant.connections.all().delete()
        assert len(text) >= MEGABYTES * 1_000_000
        loading = seconds(connect, actor, service, text)
        print(f"{form}: {len(text) / 1e6:.1f} MB and {OPERATIONS:,} operations load in {loading:.1f} s")
    size = len(json.dumps([tool.as_json() for tool in direct.tools(actor)]))
    print(f"listing the tools: {seconds(direct.tools, actor):.2f} s, {size / 1e6:.1f} MB")
    small = Actor.system(members.tenant_named("small", create=True))
    connect(small, service, json.dumps(generated(1)))
    name = "api__things_update-0"
    for each in (actor, small):
        rules.change(each, name, rules.RuleChange(approval="never", agents=["assistant"]))
    for what, rounds, work in [
        ("a call", 300, lambda who: call(who, name, {"id": "7", "body": {"field_0": "x"}})),
        ("finding an agent's tools", 15, lambda who: policy.available(Caller(actor=who, agent="assistant"))),
    ]:
        in_turn = [(seconds(work, actor), seconds(work, small)) for _ in range(rounds)]
        large, one = (statistics.median(times) * 1000 for times in zip(*in_turn, strict=True))
        print(f"{what}: {large:.1f} ms, against {one:.1f} ms with one operation: {large / one:.2f} times")


def documents(folders, with_gitea):
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        if path.name.removesuffix(".gz").endswith((".json", ".yaml", ".yml")):
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            yield f"{path.parent.name}/{path.name}", content.decode("utf-8-sig")
    if with_gitea:
        from tests.openapi.gitea import Gitea

        gitea = Gitea().start()
        text = httpx.get(f"{gitea.url}/swagger.v1.json", timeout=60).text
        gitea.remove()
        yield "Gitea", text


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--gitea", action="store_true", help="also start a Gitea, and count its document")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--no-timing", action="store_true")
    options = parser.parse_args()
    actor, total = knowledge_setup.install(postgres=options.postgres), Counter()
    logging.disable(logging.WARNING)
    with Service() as service:
        for label, text in documents(options.folders, options.gitea):
            total += count(actor, service, label, text)
        if total:
            print(f"in all: {', '.join(f'{number:,} {what}' for what, number in total.items())}")
        if not options.no_timing:
            time_a_large_document(actor, service)
            print(knowledge_setup.load())
    raise SystemExit(total["correct requests"] < total["operations"])


if __name__ == "__main__":
    main()
