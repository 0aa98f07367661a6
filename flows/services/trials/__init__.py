"""Trying one node: `states` finds what it is tried on, `previews` fills in its templates, and `running` runs it."""
