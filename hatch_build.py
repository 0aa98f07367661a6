"""Builds the canvas into the wheel. Without Node the package still installs, and its pages say what is missing."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildCanvas(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        source = Path(self.root, "flows", "canvas")
        if version == "editable" or _is_current(Path(self.root, "flows", "static", "canvas", "manifest.json"), source):
            return
        if not (npm := shutil.which("npm")):
            self.app.display_warning("npm is not on the PATH, so the canvas was not built.")
            return
        if not _is_newer(source / "node_modules" / ".package-lock.json", [source / "package-lock.json"]):
            subprocess.run([npm, "ci", "--no-audit", "--no-fund"], cwd=source, check=True)
        subprocess.run([npm, "run", "build"], cwd=source, check=True)


def _is_current(manifest: Path, source: Path) -> bool:
    return _is_newer(manifest, [*source.glob("*.json"), *source.glob("*.ts"), *source.glob("src/**/*")])


def _is_newer(made: Path, sources: list[Path]) -> bool:
    return made.exists() and all(source.stat().st_mtime <= made.stat().st_mtime for source in sources)
