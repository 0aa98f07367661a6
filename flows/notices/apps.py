from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "flows.notices"

    def ready(self) -> None:
        from flows import signals
        from flows.notices import addressing, outbox, reminders, sending, webhooks
        from flows.notices.models import Hook
        from qadra.core import dependents, periodic

        dependents.add(Hook, webhooks.dependents)
        signals.question_opened.connect(outbox.announce_question)
        signals.execution_ended.connect(outbox.announce_end)
        signals.publish_requested.connect(outbox.announce_publish_request)
        signals.trigger_failed.connect(outbox.announce_failed_firing)
        periodic.add(reminders.remind_due, every=2)
        periodic.add(addressing.address_new, every=2)
        periodic.add(sending.send_due, every=2)
        periodic.add(outbox.delete_old, every=3600)
