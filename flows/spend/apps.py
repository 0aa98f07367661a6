from django.apps import AppConfig


class SpendConfig(AppConfig):
    name = "flows.spend"

    def ready(self) -> None:
        from django.db.models.signals import post_save

        from flows import signals
        from flows.models import Flow
        from flows.spend import alerts, budgets, waits
        from flows.spend.meter import LedgerMeter
        from qadra.core import dependents, periodic
        from qadra.llm import metering
        from qadra.web import inbox, pages

        metering.meter = LedgerMeter()
        post_save.connect(budgets.follow_flow, sender=Flow)
        signals.question_opened.connect(waits.check_when_open)
        dependents.add(Flow, budgets.dependents)
        periodic.add(waits.release_all, every=waits.SWEEP_SECONDS)
        inbox.add_source(alerts.inbox_items)
        pages.add_finder("inbox/", alerts.find)
        pages.add_finder("spend/alerts/", alerts.find)
        pages.add_link("Spend", "spend", order=60)
