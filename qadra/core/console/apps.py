from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(SimpleAdminConfig):
    """Django's admin. The URLs discover its pages, so that a command does not pay for importing them."""
