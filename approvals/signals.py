from django.dispatch import Signal

approval_requested = Signal()
"""With `approval`, inside the transaction that files it. If it has a `node_id`, a flow's question opens too."""
