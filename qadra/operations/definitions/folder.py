"""Reading and writing the folder of an export: `flows/*.json`, `agents/*.json` and `tools.json`."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils.text import slugify

from flows.graph.flow_file import read_json, write_json
from qadra.core.errors import Invalid
from qadra.operations.definitions.format import Content, Definitions

FLOWS, AGENTS, TOOLS = "flows", "agents", "tools.json"

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def read(folder: Path) -> Definitions:
    if not any((folder / part).exists() for part in (FLOWS, AGENTS, TOOLS)):
        raise Invalid(f"{folder} has no {FLOWS}/, {AGENTS}/ or {TOOLS}; make them with `qadra export`")
    return Definitions(
        flows={name: content for name, (_, content) in _files(folder / FLOWS).items()},
        agents={name: content for name, (_, content) in _files(folder / AGENTS).items()},
        tools=_object_in(folder / TOOLS) if (folder / TOOLS).exists() else {},
    )


def write(folder: Path, definitions: Definitions, *, prune: bool) -> list[Path]:
    """Write each definition, to the file that has it already if there is one. Return the files that define others."""
    contents: dict[Path, Any] = {folder / TOOLS: definitions.tools}
    others = []
    for part, named in ((folder / FLOWS, definitions.flows), (folder / AGENTS, definitions.agents)):
        existing = {name: path for name, (path, _) in _files(part).items()}
        others += [path for name, path in existing.items() if name not in named]
        stems = _stems(named.keys() - existing.keys(), taken={path.stem.lower() for path in existing.values()})
        contents |= {existing.get(name) or part / f"{stems[name]}.json": content for name, content in named.items()}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_json(path, content)
        for path in others if prune else ():
            path.unlink()
    except OSError as error:
        raise Invalid(f"{error.filename}: {error.strerror}") from None
    return others


def _files(part: Path) -> dict[str, tuple[Path, Content]]:
    """Return a folder's files by the name in each. Hidden ones are an editor's or a file manager's."""
    found: dict[str, tuple[Path, Content]] = {}
    for path in sorted(part.glob("[!.]*.json")):
        content = _object_in(path)
        if not isinstance(name := content.get("name") or path.stem, str):
            raise Invalid(f'{path}: "name" must be text')
        if (name := name.strip()) in found:
            raise Invalid(f'{found[name][0]} and {path} both define "{name}"')
        found[name] = path, content
    return found


def _object_in(path: Path) -> Content:
    if not isinstance(content := read_json(path, settings.QADRA_RAILS), dict):
        raise Invalid(f"{path}: it must hold a JSON object")
    return content


def _stems(names: Collection[str], *, taken: Collection[str]) -> dict[str, str]:
    """Return a file name for each name that is safe on any system. Those that would be alike get a digest."""
    slugs = {name: slugify(name)[:80] for name in names}
    counts = Counter([*slugs.values(), *taken])
    for name, slug in slugs.items():
        if not slug or counts[slug] > 1 or _RESERVED_ON_WINDOWS.fullmatch(slug):
            slugs[name] = f"{slug}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")
    return slugs
