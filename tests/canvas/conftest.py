import subprocess
from pathlib import Path

import pytest

from tests import services

CANVAS = Path(__file__).parents[2] / "flows/canvas"


@pytest.fixture(scope="session")
def canvas_script(tmp_path_factory):
    """Gives a function that bundles a script of the canvas's tests. What that returns runs it on a text."""

    def bundle(name):
        program, vite = services.program("node"), CANVAS / "node_modules/vite/bin/vite.js"
        if not vite.exists():
            raise services.Missing("the canvas's packages are not installed; run `make canvas`")
        folder = tmp_path_factory.mktemp("canvas")
        (folder / "package.json").write_text('{"type": "module"}')
        (folder / "node_modules").symlink_to(CANVAS / "node_modules")
        subprocess.run([program, vite, "build", "--ssr", name, "--outDir", folder], cwd=CANVAS / "tests", check=True)
        return lambda text: subprocess.check_output([program, folder / name], input=text, text=True)

    return bundle
