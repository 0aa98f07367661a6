from uuid import UUID

from celery import shared_task

from flows.engine import dispatch, driver


@shared_task(name=dispatch.TASK)
def advance(execution_id: str) -> None:
    driver.advance(UUID(execution_id))
