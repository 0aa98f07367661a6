"""Installed outside the checkout, as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.installation import ROOT, Installation

pytestmark = pytest.mark.timeout(600)


def uv(*arguments, env=None):
    subprocess.run([Path(sys.executable).with_name("uv"), "--quiet", *map(str, arguments)], check=True, env=env)


def installed(folder, requirement, env=None):
    uv("venv", "--python", sys.executable, folder / "env")
    uv("pip", "install", "--python", folder / "env", "--constraint", ROOT / "constraints.txt", requirement, env=env)
    installation = Installation(folder)
    installation.program = [str(folder / "env/bin/qadra")]
    return installation


def runs_the_example(qadra):
    return qadra.json("flow", "run", "expense-review", "--answer", '{"approved": true}')["status"] == "completed"


def test_a_wheel_runs_a_flow_and_serves_its_pages_and_the_canvas(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    with installed(tmp_path, next(tmp_path.glob("*.whl"))) as qadra:
        assert runs_the_example(qadra)
        qadra.serve()
        assert httpx.get(f"{qadra.url}/login/").status_code == 200
        script = next((ROOT / "flows/static").glob("canvas/**/*.js"), None) or pytest.skip("Node is not installed")
        served = httpx.get(f"{qadra.url}/static/{script.relative_to(ROOT / 'flows/static')}")
        assert served.content == script.read_bytes()


@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "x86_64-apple-darwin"])
def test_every_pinned_dependency_has_a_wheel_for_windows_and_an_intel_mac(platform, tmp_path):
    options = ["--python-platform", platform, "--only-binary", ":all:", "--constraint", ROOT / "constraints.txt"]
    uv("pip", "compile", ROOT / "pyproject.toml", "--all-extras", *options, "--output-file", tmp_path / "chosen.txt")
    assert "daphne==" in (tmp_path / "chosen.txt").read_text()


def test_a_git_url_installs_and_runs_a_flow_without_node(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    (tools := tmp_path / "bin").mkdir()
    programs = {program.name: program for folder in reversed(os.get_exec_path()) for program in Path(folder).glob("*")}
    for name in programs.keys() - {"node", "npm"}:
        (tools / name).symlink_to(programs[name])
    assert runs_the_example(installed(tmp_path, f"git+{ROOT.as_uri()}", env=os.environ | {"PATH": str(tools)}))
