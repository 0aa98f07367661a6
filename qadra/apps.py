from django.apps import AppConfig
from django.db.models.signals import post_delete


class QadraConfig(AppConfig):
    name = "qadra"

    def ready(self) -> None:
        from qadra.connections import http_kind, kinds, saved
        from qadra.connections.oauth.tokens import drop_outdated
        from qadra.core import dependents, metrics, periodic, preloading, tokens
        from qadra.core.models import Connection, Member
        from qadra.llm import kind as model_kind
        from qadra.llm import loading, setup
        from qadra.operations import audited_models, retention, workers
        from qadra.web import submissions

        kinds.register(http_kind.KIND, model_kind.KIND)
        audited_models.watch_all()
        dependents.add(Member, tokens.dependents)
        dependents.add(Connection, setup.dependents)
        post_delete.connect(setup.forget_defaults, sender=Connection)
        saved.connect(drop_outdated)
        preloading.add(loading.preload)
        periodic.add(metrics.flush, every=metrics.FLUSH_SECONDS)
        periodic.add(workers.beat, every=workers.BEAT_SECONDS)
        periodic.add(retention.prune_periodically, every=3600)
        periodic.add(submissions.forget_old, every=60)
