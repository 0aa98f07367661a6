from django.apps import AppConfig
from django.db.models.signals import post_delete


class KnowledgeConfig(AppConfig):
    name = "knowledge"

    def ready(self) -> None:
        from flows import files
        from flows.access import add_screen
        from knowledge import access, documents, indexing
        from knowledge.models import Job
        from qadra.core import chores

        files.install()
        add_screen(access.screen)
        chores.add(indexing.work_on_next, every=1)
        post_delete.connect(documents.discard_content, sender=Job)
