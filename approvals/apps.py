from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import cards, node, requests
        from flows import signals
        from flows.nodes import registry
        from qadra.web import inbox

        registry.register(node.Approval)
        inbox.add_source(cards.waiting_for)
        signals.questions_lapsed.connect(requests.expire_unanswered)
