from django.apps import AppConfig
from django.db.models.signals import post_delete


class KnowledgeConfig(AppConfig):
    name = "knowledge"

    def ready(self) -> None:
        from flows import signals
        from flows.nodes.registry import register
        from flows.services import provenance, visibility
        from knowledge import access, confinement, indexing, nodes
        from knowledge.models import Job
        from qadra.core import periodic, storage
        from qadra.web import pages

        register(*nodes.ALL)
        visibility.add_check(provenance.Kind.KNOWLEDGE, access.look_up)
        signals.execution_replayed.connect(confinement.copy_to_replay)
        pages.add_finder("knowledge/documents/", access.document)
        pages.add_link("Knowledge", "knowledge", order=50)
        periodic.add(indexing.queue.run_due, every=1, threads=indexing.TENANTS_AT_ONCE)
        post_delete.connect(storage.discard_with_row, sender=Job)
