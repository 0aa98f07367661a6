"""Each signal is sent inside the transaction that makes the change, under the family's lock. Do not use the network."""

from django.dispatch import Signal

question_opened = Signal()
"""Sent with `question` when a question opens."""

questions_lapsed = Signal()
"""Sent with `wait_ids` when questions close unanswered, because they expired or their execution ended."""

execution_ended = Signal()
"""Sent with `execution_id` and its last `progress`, for every execution, so a receiver must return quickly."""

execution_replayed = Signal()
"""Sent with `origin` and `execution`, two roots. A retry or a fork holds copies of what its origin's family holds, so
whatever keeps something for `origin` must now do the same for `execution`."""
