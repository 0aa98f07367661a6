from django.apps import AppConfig


class QadraConfig(AppConfig):
    name = "qadra"

    def ready(self) -> None:
        from qadra.core import dependents, metrics, periodic, preloading, tokens
        from qadra.core.models import Member
        from qadra.llm import completion
        from qadra.operations import audited_models, retention, workers
        from qadra.web import submissions

        audited_models.watch_all()
        dependents.add(Member, tokens.dependents)
        preloading.add(completion.preload)
        periodic.add(metrics.flush, every=metrics.FLUSH_SECONDS)
        periodic.add(workers.beat, every=workers.BEAT_SECONDS)
        periodic.add(retention.prune_periodically, every=3600)
        periodic.add(submissions.forget_old, every=60)
