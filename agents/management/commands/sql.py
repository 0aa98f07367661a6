from argparse import ArgumentParser
from typing import Any

from agents.management.tables import table
from agents.sources.sql.tools import DEMO
from agents.tools import direct
from qadra import connections
from qadra.core import commands, jsonvalues, members
from qadra.core.errors import Invalid


class Command(commands.Command):
    help = "Run one read-only query through the SQL Guard. Exit 2 if it is refused, and 1 if it fails."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("connection", metavar="CONNECTION", help=f"a database connection's name, or {DEMO}")
        parser.add_argument("query", metavar="QUERY")
        parser.add_argument("--parameters", metavar="JSON", default="{}", help="an object with a value for each :name")
        parser.add_argument("--limit", metavar="N", type=int, help="the most rows to give")
        commands.add_tenant_and_json(parser)

    def handle(self, *, connection: str, query: str, parameters: str, limit: int | None, tenant: str, **_: Any) -> None:
        actor = members.actor_named(tenant)
        if connection != DEMO and (kind := connections.named(actor.tenant.id, connection).kind) != "database":
            raise Invalid(f'the connection "{connection}" is {kind}, not a database')
        arguments = {"sql": query, "parameters": jsonvalues.loads(parameters), "limit": limit}
        request = direct.ExecuteToolRequest(target=connection, arguments=arguments)
        result = direct.execute(actor, "sql_query", request).result
        count = f"{len(result['rows']):,} row{'' if len(result['rows']) == 1 else 's'}"
        ending = f"(the first {count}; there are more)" if result["truncated"] else f"({count})"
        self.report(result, "\n".join([*table(result["columns"], result["rows"]), ending]))
