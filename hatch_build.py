from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildCanvas(BuildHookInterface):
    pass
