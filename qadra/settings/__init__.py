"""Django settings. Everything that an installation changes is an environment variable: see docs/settings.md."""

from qadra import environment
from qadra.settings.agents import *  # noqa: F403
from qadra.settings.base import *  # noqa: F403
from qadra.settings.files import *  # noqa: F403
from qadra.settings.identity import *  # noqa: F403
from qadra.settings.knowledge import *  # noqa: F403
from qadra.settings.notices import *  # noqa: F403
from qadra.settings.operations import *  # noqa: F403
from qadra.settings.security import *  # noqa: F403

environment.raise_problems()
