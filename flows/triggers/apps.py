from django.apps import AppConfig
from django.db.models.signals import post_save


class TriggersConfig(AppConfig):
    name = "flows.triggers"

    def ready(self) -> None:
        from flows.triggers import access, dependents, failures, firing, schedules
        from flows.triggers.mailbox import kind, polling
        from flows.triggers.models import Firing
        from qadra import connections
        from qadra.connections import kinds
        from qadra.core import periodic
        from qadra.web import pages

        kinds.register(kind.IMAP)
        connections.saved.connect(polling.wake)
        post_save.connect(failures.announce, Firing)
        dependents.register()
        pages.add_finder("triggers/", access.trigger)
        periodic.add(schedules.fire_due, every=1)
        periodic.add(polling.poll_due, every=1)
        periodic.add(firing.delete_old, every=3600)
