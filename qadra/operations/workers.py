"""Which workers are alive. Each says so in the database, so the answer needs no broker."""

import os
import socket
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from qadra.core import db
from qadra.core.models import Heartbeat

BEAT_SECONDS = 10
LOST_AFTER = timedelta(seconds=3 * BEAT_SECONDS)


def beat() -> None:
    now, name = timezone.now(), f"{socket.gethostname()}:{os.getpid()}"
    with db.writing():
        if not Heartbeat.objects.filter(worker=name).update(at=now):
            Heartbeat.objects.filter(at__lt=now - LOST_AFTER).delete()
            Heartbeat.objects.create(worker=name, at=now)


def alive() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(at__gte=timezone.now() - LOST_AFTER).order_by("worker")
