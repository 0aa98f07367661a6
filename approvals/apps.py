from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import access, node, requests
        from approvals.inbox import Decided, Waiting
        from flows import signals
        from flows.nodes import registry
        from qadra.web import inbox, pages

        registry.register(node.Approval)
        inbox.add_source(Waiting())
        inbox.add_history(Decided())
        pages.add_finder("inbox/", access.approval)
        pages.add_finder("approvals/", access.approval)
        signals.questions_lapsed.connect(requests.expire_unanswered)
