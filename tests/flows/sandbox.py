"""Asks the sandbox which names it has. `python -m tests.flows.sandbox` rewrites the list that the checks read."""

import json
import keyword
import re
from importlib.util import find_spec
from pathlib import Path

from pydantic_monty import Monty, ResourceLimits

ROOT = Path(__file__).parents[2]
NAMES_FILE = ROOT / "flows" / "nodes" / "sandbox_names.json"
# The sandbox has no `dir`, so it is asked for each word of mypy's stubs, which cover every version of Python.
STUBS = Path(find_spec("mypy").origin).parent / "typeshed" / "stdlib"


def ask_for_names():
    stubs = (path.relative_to(STUBS).with_suffix("").parts for path in STUBS.rglob("*.pyi"))
    modules = sorted({".".join(parts).removesuffix(".__init__") for parts in stubs if parts[0][0] != "_"})
    with Monty() as pool:

        def working(statement, candidates, before=""):
            tries = "".join(
                f"try:\n  {statement.format(name)}\n  found.append({name!r})\n"
                f"except (ImportError, NameError, AttributeError): pass\nexcept Exception: found.append({name!r})\n"
                for name in candidates
            )
            with pool.checkout(limits=ResourceLimits(max_suspensions=100_000)) as sandbox:
                return sandbox.feed_run(f"{before}\nfound = []\n{tries}found")

        members = {
            module: " ".join(working("module.{}", _words(module), before=f"import {module} as module"))
            for module in working("import {}", modules)
        }
        built_in = [name for name in _words("builtins") if name != "found"]
        return {"builtins": " ".join(working("{}", ["__name__", "__file__", "__doc__", *built_in])), "modules": members}


def _words(module):
    name = {"os.path": "posixpath"}.get(module, module)
    files = [*STUBS.glob(f"{name}.pyi"), *STUBS.glob(f"{name}/*.pyi"), *STUBS.glob(f"_{name}.pyi")]
    words = {word for file in files for word in re.findall(r"\b[A-Za-z]\w*", file.read_text(), re.ASCII)}
    return sorted(word for word in words if not keyword.iskeyword(word))


if __name__ == "__main__":
    NAMES_FILE.write_text(json.dumps(ask_for_names(), indent=2) + "\n")
