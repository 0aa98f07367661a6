from django.apps import AppConfig


class NoticesConfig(AppConfig):
    name = "flows.notices"

    def ready(self) -> None:
        from flows import signals
        from flows.notices import outbox, sending
        from qadra.core import chores

        signals.question_opened.connect(outbox.announce_question)
        chores.add(outbox.address_new, every=2)
        chores.add(sending.send_due, every=2)
        chores.add(outbox.forget_old, every=3600)
