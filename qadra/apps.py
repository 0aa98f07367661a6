from django.apps import AppConfig


class QadraConfig(AppConfig):
    name = "qadra"

    def ready(self) -> None:
        from qadra.core import chores, metrics
        from qadra.operations import audited, retention, workers

        audited.watch_all()
        chores.add(metrics.flush, every=metrics.FLUSH_SECONDS)
        chores.add(workers.beat, every=workers.BEAT_SECONDS)
        chores.add(retention.chore, every=3600)
