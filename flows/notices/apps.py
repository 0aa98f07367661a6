from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "flows.notices"

    def ready(self) -> None:
        from flows import signals
        from flows.notices import outbox, sending, webhooks
        from flows.notices.models import Hook
        from qadra.core import dependents, periodic

        dependents.add(Hook, webhooks.dependents)
        signals.question_opened.connect(outbox.announce_question)
        periodic.add(outbox.address_new, every=2)
        periodic.add(sending.send_due, every=2)
        periodic.add(outbox.delete_old, every=3600)
