from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "qadra.core"
    verbose_name = "Access"
