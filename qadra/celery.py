import os

from celery import Celery
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "qadra.settings")

app = Celery("qadra", include=["flows.tasks"])
# A message says only "look at this execution", and the sweep covers for a lost one. So nothing is retried,
# acknowledged late or stored.
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    broker_transport_options={"socket_connect_timeout": 2, "ack_emulation": False},
    task_default_queue="qadra",
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=0,  # or it would pause after each message
    worker_redirect_stdouts=False,
)
