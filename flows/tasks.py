from uuid import UUID

from celery import shared_task

from flows.engine import dispatch, driver


@shared_task(name=dispatch.TASK)
def advance(execution_id: str, *others: str) -> None:
    """Hand executions to this process's worker. In a Celery process that is not `qadra worker`, drive them here."""
    for each in (execution_id, *others):
        (dispatch.celery_worker or driver.advance)(UUID(each))
