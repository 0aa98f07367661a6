from django.contrib.admin.apps import SimpleAdminConfig


class AdminConfig(SimpleAdminConfig):
    """Django's admin. The URLs discover its pages, so that a command does not pay for importing them."""

    default_site = "qadra.web.admin_site.site.AdminSite"

    def ready(self) -> None:
        from qadra.core.actors import APPROVER, OPERATOR
        from qadra.web import pages

        super().ready()
        pages.add_link("Admin", "admin:index", roles=(OPERATOR, APPROVER), order=90)
