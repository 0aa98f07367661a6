"""The public surface as lines of text. `listing.txt` holds what has been promised, and may only grow.

A line says one small thing, so that an addition to Qadra changes no line that is there.
"""

PACKAGES = ("qadra", "flows", "knowledge", "approvals", "agents")


def is_own(module_name):
    """Tells whether a module is Qadra's, and not a library's."""
    return module_name.partition(".")[0] in PACKAGES
