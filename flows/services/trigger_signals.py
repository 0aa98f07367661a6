"""What triggers announce to the apps beside them, which may not import them."""

from django.dispatch import Signal

trigger_failed = Signal()
"""Sent with `flow`, `trigger_id`, `trigger_name` and `cause`, in the transaction that logs a failed firing."""
