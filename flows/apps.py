from django.apps import AppConfig


class FlowsConfig(AppConfig):
    name = "flows"

    def ready(self) -> None:
        from flows.pages import publish_card, publishing, question_card, questions
        from flows.services import access, attachments, dependents, provenance_hooks, publish_requests
        from qadra.web import cards, inbox, pages

        attachments.install()
        dependents.register()
        provenance_hooks.install()
        cards.add_source(question_card.of, is_fallback=True)
        inbox.add_source(questions.Waiting())
        inbox.add_history(questions.Answered())
        cards.add_source(publish_card.of)
        inbox.add_source(publishing.Waiting())
        inbox.add_history(publishing.Decided())
        pages.add_finder("inbox/", publish_requests.find)
        pages.add_finder("flows/", access.flow)
        pages.add_finder("executions/", access.execution)
        pages.add_finder("inbox/", questions.find)
        pages.add_link("Flows", "flow-list", order=10)
        pages.add_link("Executions", "execution-list", order=20)
        pages.add_link("Inbox", "inbox", order=30, count=inbox.count)
