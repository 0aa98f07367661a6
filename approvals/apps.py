from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import access, node, requests
        from approvals.cards import of as cards_of
        from approvals.inbox import Decided, Waiting
        from approvals.questions import ApprovalQuestions
        from flows import signals
        from flows.nodes import registry
        from flows.services import question_kinds
        from qadra.web import cards, inbox, pages

        registry.register(node.Approval)
        question_kinds.register("approval", ApprovalQuestions())
        cards.add_source(cards_of)
        inbox.add_source(Waiting())
        inbox.add_history(Decided())
        pages.add_finder("inbox/", access.approval)
        pages.add_finder("approvals/", access.approval)
        signals.questions_lapsed.connect(requests.expire_unanswered)
