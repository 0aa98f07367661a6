from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import dependents, sources
        from agents.builtin.flow_tool import RUN_FLOW
        from agents.builtin.knowledge_tool import KNOWLEDGE_SEARCH
        from agents.nodes.agent import Agent
        from agents.nodes.tool import Tool
        from agents.runs import private_executions, records
        from agents.tools import direct, registry
        from approvals import requests
        from flows import signals
        from flows.nodes.registry import register
        from flows.services import access
        from qadra.core import periodic
        from qadra.web import pages

        sources.register_all()
        dependents.register()
        registry.register(KNOWLEDGE_SEARCH, RUN_FLOW)
        register(Tool, Agent)
        requests.submit = direct.request_approval
        access.add_visibility_filter(private_executions.visibility_filter)
        signals.execution_replayed.connect(private_executions.copy_to_replay)
        periodic.add(records.close_lost, every=30)
        pages.add_link("Chat", "chat", order=25)
