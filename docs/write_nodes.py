"""Writes the node reference from the nodes' definitions: `make docs`."""

import json
import os
from collections import defaultdict
from pathlib import Path
from typing import Any

PAGE = Path(__file__).with_name("nodes.md")
COMMON = ("label", "output_key", "retry", "timeout_seconds")
OPENING = """# Nodes

<!-- Written by docs/write_nodes.py from the nodes' definitions. Change those, and run `make docs`. -->

[Flows](flows.md) explains state, templates, fields and the order of execution. Every node has an `error` handle, and
takes these:
"""


def reference() -> str:
    from flows.nodes import registry

    types = [registry.describe(kind).as_json() for kind in registry.node_types().values()]
    by_category = defaultdict(list)
    for each in types:
        by_category[each["category"]].append(each)
    parts = [OPENING, _table(next(each for each in types if each["result"])["schema"], common=True)]
    for category, members in by_category.items():
        parts += [f"## {category}\n", *map(_section, members)]
    return "\n".join(parts)


def _section(node: dict[str, Any]) -> str:
    handles = ["the ordinary one" if handle is None else f"`{handle}`" for handle in node["handles"][:-1]]
    handles = [f"one for each of `{node['handles_from']}`", *handles] if node["handles_from"] else handles
    facts = f"Handles: {', '.join(handles) or 'none'}." + (f" Result: {node['result']}." if node["result"] else "")
    about = " ".join([node["summary"], *node["description"].split()])
    return f"### {node['type']}\n\n{about}\n\n{facts}\n\n{_table(node['schema'], common=False)}"


def _table(schema: dict[str, Any], *, common: bool) -> str:
    rows = ["| Key | Default | |", "|---|---|---|"]
    for key, field in schema["properties"].items():
        if (key in COMMON) == common:
            given = "" if field.get("default") in (None, "", [], {}) else f"`{json.dumps(field['default'])}`"
            default = "required" if key in schema.get("required", ()) else given
            words = " ".join(filter(None, [field.get("description"), _parts(field, schema)])).replace("|", "\\|")
            rows.append(f"| `{key}` | {default} | {words} |")
    return "\n".join(rows) + "\n"


def _parts(field: dict[str, Any], schema: dict[str, Any]) -> str:
    field = field.get("anyOf", [field])[0]
    if "enum" in field:
        return f"One of {', '.join(f'`{value}`' for value in field['enum'])}."
    if name := field.get("items", field).get("$ref", "").rpartition("/")[2]:
        keys = ", ".join(schema["$defs"][name].get("properties", ()))
        return f"{'A list of ' * ('items' in field)}`{{{keys}}}`."
    return ""


if __name__ == "__main__":
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
    django.setup()
    PAGE.write_text(reference(), encoding="utf-8")
