from django.apps import AppConfig


class TriggersConfig(AppConfig):
    name = "flows.triggers"

    def ready(self) -> None:
        from flows.triggers import dependents, firing, schedules
        from flows.triggers.mailbox import kind, polling
        from qadra import connections
        from qadra.connections import kinds
        from qadra.core import periodic

        kinds.register(kind.IMAP)
        connections.saved.connect(polling.wake)
        dependents.register()
        periodic.add(schedules.fire_due, every=1)
        periodic.add(polling.poll_due, every=1)
        periodic.add(firing.delete_old, every=3600)
