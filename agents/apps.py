from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import nodes, roster
        from agents.builtin.flow_tool import RUN_FLOW
        from agents.builtin.knowledge_tool import KNOWLEDGE_SEARCH
        from agents.chat import started
        from agents.runs import records
        from agents.tools import registry, setup
        from flows import access, signals
        from flows.nodes.registry import register
        from qadra.core import periodic
        from qadra.web import pages

        setup.ready()
        registry.register(KNOWLEDGE_SEARCH, RUN_FLOW)
        registry.add_own_agents(roster.tools_of)
        register(nodes.Agent)
        access.add_screen(started.screen)
        signals.execution_derived.connect(started.carry_over)
        periodic.add(records.close_lost, every=30)
        pages.add_link("Chat", "chat", order=25)
