"""Databases that a tenant's admin adds. Every address here is of a server that these tests have started."""

import shutil
import socket
from urllib.parse import quote

import psycopg
import pytest

from tests import services
from tests.tools import databases, servers
from tests.tools.bare import at, fault, tried, use
from tests.tools.conftest import call

NAME = "db.test"
PASSWORD = "pä ss'@word"


class StrictPostgres(services.Postgres):
    """It speaks TLS, and asks `clerk` for a password and `qadra-test` for its own certificate."""

    def __init__(self):
        super().__init__()
        self.certificate, self.key = services.self_signed(self.folder, f"DNS:{NAME}"), self.folder / "own-key.pem"
        shutil.copy(self.folder / "key.pem", self.key)
        if self.user:
            shutil.chown(self.folder / "key.pem", self.user)
        rules = "host all clerk all scram-sha-256\nhostssl all qadra-test all cert\nhost all qadra all trust\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)

    def command(self):
        files = {"cert": self.certificate, "ca": self.certificate, "key": self.folder / "key.pem"}
        return [*super().command(), "--ssl=on", *(f"--ssl_{name}_file={path}" for name, path in files.items())]


@pytest.fixture(scope="module")
def strict():
    server = StrictPostgres().start()
    with psycopg.connect(server.url(), autocommit=True) as connection:
        password = psycopg.sql.quote(PASSWORD)
        connection.execute(f'CREATE ROLE clerk LOGIN PASSWORD {password}; CREATE ROLE "qadra-test" LOGIN')
    yield server
    server.remove()


@pytest.fixture
def lookups(monkeypatch, settings):
    """Allows loopback, makes `NAME` stand for it, and lists each time that the name is looked up."""
    settings.QADRA_HTTP_ALLOW = ["127.0.0.1"]
    real, seen = socket.getaddrinfo, []

    def look_up(host, *more, **options):
        seen.extend([host] if host == NAME else [])
        return real("127.0.0.1" if host == NAME else host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return seen


def of_a_tenant(url):
    target = at(url)
    target.connection.is_trusted = False
    return target


def user_at(target):
    return use("sql_query", target, sql="SELECT current_user")["rows"][0][0]


def refusal(target, status=502):
    return fault("sql_query", target, status=status, sql="SELECT 1").message


@pytest.mark.parametrize(("dialect", "product"), [("postgres", "PostgreSQL"), ("mysql", "MariaDB")])
def test_an_admin_adds_and_tests_a_database_whose_address_each_call_checks_once(
    dialect, product, admin, operator, lookups, settings
):
    shop = databases.new(dialect)
    shop.run("CREATE TABLE notes (id INTEGER)", "CREATE TABLE staff (id INTEGER)")
    new = {"name": "shop", "kind": "database", "url": shop.url.replace("127.0.0.1", NAME), "tables": ["notes", "nots"]}
    admin.post("/connections", new | {"options": {"writable": True}})
    reply = admin.post("/connections/shop/test")["reply"]
    assert reply.startswith(f"It is {product} 1")
    assert reply.endswith(", with 1 table to read. Its user sees no table named nots.")
    admin.call("PATCH", "/tools/sql_execute", {"approval": "never"})
    lookups.clear()
    assert call(operator, "sql_execute", "shop", sql="INSERT INTO notes VALUES (1)")["changed"] == 1
    assert (call(operator, "sql_query", "shop", sql="SELECT * FROM notes")["rows"], lookups) == ([[1]], [NAME] * 2)
    settings.QADRA_HTTP_ALLOW = []
    delete = {"sql": "DELETE FROM notes"}
    for tool, arguments in (("sql_query", {"sql": "SELECT 1"}), ("sql_schema", {}), ("sql_execute", delete)):
        assert "is a private" in call(operator, tool, "shop", expect=403, **arguments)["message"]
    assert "is a private" in admin.post("/connections/shop/test", expect=502)["message"]


def test_an_admin_can_name_no_file_socket_or_other_host_when_saving_or_at_a_call(admin, lookups, tmp_path):
    postgres, mariadb, file = services.postgres(), servers.mariadb(), tmp_path / "file"
    postgres_parameters = (
        *(f"host={postgres.folder}", "hostaddr=127.0.0.1", f"port={postgres.port}", "service=shop", "dbname=postgres"),
        *(f"{name}={file}" for name in ("passfile", "sslrootcert", "sslcert", "sslkey", "sslkeylogfile", "%68ost")),
        *("sslmode=verify-ca", "gssencmode=require", "application_name=a%00b", f"sslmode=require#&passfile={file}"),
    )
    mysql_parameters = (
        *(f"unix_socket={mariadb.folder}/socket", "host=127.0.0.1", "local_infile=1", "client_flag=128"),
        *(f"{name}={file}" for name in ("read_default_file", "ssl_ca", "ssl_key")),
        *("read_default_group=client", "init_command=DO 1", "plugin=x", "bind_address="),
    )
    for url in (
        *(f"{postgres.url()}?{parameter}" for parameter in postgres_parameters),
        *(f"{mariadb.url()}?{parameter}" for parameter in mysql_parameters),
        *(
            postgres.url().replace("127.0.0.1", host)
            for host in (f"{NAME},{NAME}", quote(str(postgres.folder), ""), "")
        ),
        *(postgres.url().replace("qadra@", ""), mariadb.url().replace("root@", "")),
        *(f"sqlite:///{file}", f"sqlite://qadra@{NAME}/:///{file}"),
    ):
        new = {"name": "shop", "kind": "database", "url": url}
        assert admin.send("POST", "/connections", new).status_code in (400, 403), url
        assert refusal(of_a_tenant(url), status=403), url
    assert (admin.get("/connections")["results"], lookups) == ([], [])


def test_a_tenants_database_is_given_none_of_the_installations_credentials(strict, lookups, monkeypatch, tmp_path):
    clerk, holder = (strict.url().replace("qadra@", f"{name}@") for name in ("clerk", "qadra-test"))
    (passwords := tmp_path / "pgpass").write_text(f"*:*:*:clerk:{PASSWORD}\n", encoding="utf-8")
    passwords.chmod(0o600)
    (service := tmp_path / "service").write_text(f"[own]\npassword={PASSWORD}\n", encoding="utf-8")
    for url, variables, cause in (
        (clerk, {"PGPASSWORD": PASSWORD}, "no password supplied"),
        (clerk, {"PGPASSFILE": passwords}, "no password supplied"),
        (clerk, {"PGSERVICE": "own", "PGSERVICEFILE": service}, "no password supplied"),
        (holder, {"PGSSLCERT": strict.certificate, "PGSSLKEY": strict.key}, "requires a valid client certificate"),
    ):
        with monkeypatch.context() as environment:
            for name, value in variables.items():
                environment.setenv(name, str(value))
            assert user_at(at(url)) in url  # the system administrator's connection does get them
            assert cause in refusal(of_a_tenant(url))
    with monkeypatch.context() as environment:
        for name, value in {"PGHOST": str(tmp_path), "PGOPTIONS": "-c nonsense=1", "PGSSLMODE": "verify-full"}.items():
            environment.setenv(name, value)
        assert user_at(of_a_tenant(clerk.replace("@", f":{quote(PASSWORD)}@"))) == "clerk"


def test_a_tenant_can_have_the_certificate_checked_against_the_hosts_name(strict, lookups, monkeypatch):
    by_address = f"{strict.url()}?sslmode=verify-full"
    by_name = by_address.replace("127.0.0.1", NAME)
    assert "certificate verify failed" in refusal(of_a_tenant(by_name))
    monkeypatch.setenv("SSL_CERT_FILE", str(strict.certificate))
    assert user_at(of_a_tenant(by_name)) == "qadra"
    assert "does not match host name" in refusal(of_a_tenant(by_address))
    assert "SSL" in refusal(of_a_tenant(f"{servers.mariadb().url()}?ssl_verify_identity=true"))


def test_the_test_of_a_sqlite_file_counts_its_tables(tmp_path):
    (shop := databases.new("sqlite", tmp_path)).run("CREATE TABLE a (id)", "CREATE VIEW b AS SELECT 1")
    assert tried("database", at(shop.url)).endswith(", with 2 tables to read.")
