import shutil
from contextlib import ExitStack
from itertools import product
from types import SimpleNamespace

import pytest

from tests.api import Api
from tests.installation import Installation
from tests.release import standins
from tests.release.databases import DATABASES
from tests.release.recordings import RELEASES, Recording


@pytest.fixture(scope="module", params=product(RELEASES, DATABASES), ids="-".join)
def upgraded(request, tmp_path_factory):
    """Today's code, migrated and serving, on the data that a release wrote. Each member's client is an attribute.

    The tests share it, and each goes on with a thing of its own. So `rows_before`, `rows_after` and `replies` are taken
    here, before any test has changed anything. It uses no database of the test process, so the suite runs it once.
    """
    version, database_name = request.param
    recording, folder = Recording(version, database_name), tmp_path_factory.mktemp("upgraded")
    database, names = DATABASES[database_name](folder / "home"), recording.names()
    shutil.copytree(recording.home, folder / "home")
    database.restore(recording.sql())
    rows_before = database.count_rows()
    with ExitStack() as stack:
        outside = stack.enter_context(standins.running(database_name))
        outside.service.gate.set()
        qadra = stack.enter_context(Installation(folder, **database.env, **outside.env))
        qadra.run("migrate")
        rows_after = database.count_rows()  # Once a worker runs, it deletes what is kept for a few days only.
        qadra.serve()
        members = {name: Api(token, qadra.url) for name, token in names["tokens"].items()}
        replies = [(then, members[then["member"]].send("GET", then["path"])) for then in recording.replies()]
        yield SimpleNamespace(
            qadra=qadra,
            recording=recording,
            names=names,
            rows_before=rows_before,
            rows_after=rows_after,
            replies=replies,
            **members,
            **vars(outside),
        )
