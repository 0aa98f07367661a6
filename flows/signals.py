"""Each is sent inside the transaction that it tells of, under the lock on the execution's family. Do not call out."""

from django.dispatch import Signal

question_opened = Signal()
"""With `question`."""

questions_lapsed = Signal()
"""With `wait_ids`: they closed unanswered, because they expired or their execution ended."""
