"""The engine's signals. A receiver must not use the network."""

from django.dispatch import Signal

connection_used = Signal()
"""Sent with `root_id` and `connection`, before a node calls outside the tool policy. None is a public address."""

outside_read = Signal()
"""Sent with `root_id` and `what`, before a node takes in something from outside that comes through no connection."""

question_opening = Signal()
"""Sent with `execution` and the node's `ask`, before a question is recorded. A receiver's error fails the step."""

# These are sent inside the transaction that makes the change, under the family's lock.

question_opened = Signal()
"""Sent with `question` when a question opens."""

questions_lapsed = Signal()
"""Sent with `wait_ids` when questions close unanswered, because they expired or their execution ended."""

execution_ended = Signal()
"""Sent with `execution_id`, its last `progress` and `failed_items`. It may be left out for an execution that completed
with no recorded call, no cancelled node and no failed item."""

execution_replayed = Signal()
"""Sent with `origin` and `execution`, a root. A retry, a fork or a trial holds copies of what its origin's family
holds, so whatever keeps something for `origin` must now do the same for `execution`. If children were copied too,
`copies` maps the id of each to its copy's."""

publish_requested = Signal()
"""Sent with `request`, in the transaction that asks for approval to publish a flow."""

trigger_failed = Signal()
"""Sent with `flow`, `trigger_id`, `trigger_name` and `cause`, in the transaction that logs a failed firing."""
