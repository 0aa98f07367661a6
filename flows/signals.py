"""Each is sent inside the transaction that it tells of, under the lock on the execution's family. Do not call out."""

from django.dispatch import Signal

question_opened = Signal()
"""With `question`."""

questions_lapsed = Signal()
"""With `wait_ids`: they closed unanswered, because they expired or their execution ended."""

execution_replayed = Signal()
"""With `origin` and `execution`, two roots. A retry or a fork holds copies of what its origin's family holds, so
whatever screens or keeps something for `origin` must now do the same for `execution`."""
