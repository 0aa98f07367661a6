from django.apps import AppConfig


class TriggersConfig(AppConfig):
    name = "flows.triggers"

    def ready(self) -> None:
        from flows.triggers import dependents, firing, schedules
        from qadra.core import periodic

        dependents.register()
        periodic.add(schedules.fire_due, every=1)
        periodic.add(firing.delete_old, every=3600)
