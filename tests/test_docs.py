"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re

import pytest

from docs import write_nodes
from flows.nodes import registry
from flows.services import catalog
from qadra.core.actors import Actor
from qadra.core.members import tenant_named
from tests.graphs import line, node
from tests.installation import ROOT
from tests.standins.service import Service


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_node_reference_is_current():
    assert write_nodes.PAGE.read_text() == write_nodes.reference(), "run `make docs`"


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    assert [to for to in re.findall(r"\]\((?!https?:)([^)#]+)", prose) if not (page.parent / to).exists()] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_every_file_and_folder_that_a_guide_to_the_code_names_exists(page):
    apps = ("qadra", "flows", "knowledge", "approvals", "agents", "templates", "tests", "benchmarks")
    paths = []
    for folder, inner, names in (found for app in apps for found in os.walk(ROOT / app)):
        inner[:] = set(inner) - {"node_modules"}
        paths += [f"{folder}/", *(f"{folder}/{name}" for name in names)]
    named = re.findall(r"`([\w/]+(?:/|\.(?:py|tsx?|html)))`", (ROOT / page).read_text())
    assert named
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_the_flow_in_the_manual_runs(admin):
    flow = admin.post("/flows", json.loads(blocks("flows.md", "json")[0]))
    assert admin.answer(admin.run(flow, {"total": 80}), {"refund": False})["output"] == {"refund": False}


def test_the_program_in_the_manual_runs(transactional_db, capsys):
    catalog.import_examples(Actor.system(tenant_named("default")))
    exec(blocks("extending.md", "python")[0], {})
    assert "'approved': True" in capsys.readouterr().out


def test_the_nodes_and_the_kind_of_connection_in_the_manual_run_from_another_package(embedded):
    (embedded.folder / "shouting.py").write_text(blocks("extending.md", "python")[1])
    (embedded.folder / "weather.py").write_text(blocks("extending.md", "python")[3])
    (about := embedded.folder / "shouting-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    nodes = f"[{registry.ENTRY_POINT_GROUP}]\nShout = shouting:Shout\nForecast = weather:Forecast\n"
    (about / "entry_points.txt").write_text(f"{nodes}[qadra.connection_kinds]\nweather = weather:WEATHER\n")
    embedded.env["PYTHONPATH"] = str(embedded.folder)
    flow = embedded.write("f.json", line(node("Shout", text="hi"), node("Forecast", connection="sky", city="{{ n1 }}")))
    with Service() as service:
        options = ["--kind", "weather", "--units", "kelvin", "--header", "X-Key: a-long-secret"]
        embedded.quick_json("connection", "add", "sky", f"{service.url}/v1", *options)
        assert embedded.quick_json("connection", "test", "sky")["reply"] == "It answered 200."
        echo = embedded.json("flow", "run", flow)["output"]["n2"]
    assert (echo["path"], echo["query"]) == ("/v1/forecast", {"city": ["HI"], "units": ["kelvin"]})
    assert (echo["headers"]["X-Key"], service.requests[-1].headers["X-Key"]) == ("[redacted]", "a-long-secret")
