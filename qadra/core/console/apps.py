from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(SimpleAdminConfig):
    """Django's admin. The URLs discover its pages, so that a command does not pay for importing them."""

    default_site = "qadra.core.console.site.Console"

    def ready(self) -> None:
        from qadra.core import pages
        from qadra.core.actors import APPROVER, OPERATOR

        super().ready()
        pages.add_link("Admin", "admin:index", roles=(OPERATOR, APPROVER), order=90)
