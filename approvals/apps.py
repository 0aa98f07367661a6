from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import access, node, requests
        from approvals.inbox import waiting_for
        from flows import signals
        from flows.nodes import registry
        from qadra.web import inbox, pages

        registry.register(node.Approval)
        inbox.add_source(waiting_for)
        pages.add_finder("inbox/", access.approval)
        pages.add_finder("approvals/", access.approval)
        signals.questions_lapsed.connect(requests.expire_unanswered)
