"""Prints a line for each environment variable that `qadra.settings` reads."""

import os
from importlib import import_module
from unittest.mock import patch

# Some variables are read only when another is set. Importing the settings connects to nothing.
EVERYTHING_ON = {
    "DATABASE_URL": "postgresql://qadra@127.0.0.1/qadra",
    "QADRA_OIDC_ISSUER": "https://id.example",
    "QADRA_OIDC_CLIENT_ID": "qadra",
    "QADRA_OIDC_ROLES": "{}",
}


def lines():
    # Whatever else the developer has set must not be listed, and the settings look at any model provider's key.
    kept = {name: os.environ[name] for name in ("QADRA_HOME", "QADRA_ENV_FILE")}
    os.environ.clear()
    os.environ.update(kept | EVERYTHING_ON)
    environment = type(os.environ)
    with patch.object(environment, "__getitem__", autospec=True, side_effect=environment.__getitem__) as look_up:
        import_module("qadra.settings")
    read = {call.args[1] for call in look_up.call_args_list}
    # Libraries read variables too. Qadra's own can each be given as NAME_FILE.
    own = {name for name in read if name.startswith("QADRA_") or f"{name.removesuffix('_FILE')}_FILE" in read}
    return [f"setting {name}" for name in own]


if __name__ == "__main__":
    print(*lines(), sep="\n")
