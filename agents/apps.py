from functools import partial

from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import access, dependents, sources
        from agents.builtin.flow_tool import RUN_FLOW
        from agents.builtin.knowledge_tool import KNOWLEDGE_SEARCH
        from agents.nodes.agent import Agent
        from agents.nodes.tool import Tool
        from agents.runs import records
        from agents.tools import direct, registry, rules
        from approvals import requests, signers
        from flows import signals
        from flows.nodes.registry import register
        from knowledge import access as knowledge_access
        from qadra.web import pages

        sources.register_all()
        dependents.register()
        registry.register(KNOWLEDGE_SEARCH, RUN_FLOW)
        register(Tool, Agent)
        requests.submit, signers.of_tools = direct.request_approval, rules.signers_of
        knowledge_access.is_trusted = partial(rules.is_trusted_source, name=KNOWLEDGE_SEARCH.name)
        signals.execution_ended.connect(records.close_with_execution)
        pages.add_finder("chat/", access.conversation)
        pages.add_link("Chat", "chat", order=25)
