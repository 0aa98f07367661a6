from uuid import UUID

from celery import shared_task

from flows.engine import driver, wake


@shared_task(name=wake.TASK)
def advance(execution_id: str) -> None:
    driver.advance(UUID(execution_id))
