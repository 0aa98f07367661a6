from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import requests
        from flows import signals

        signals.questions_lapsed.connect(requests.lapse)
