"""Runs Qadra's commands one after another in one process, which saves a test the start of a process for each.

A line of input is a command's arguments, as JSON. A line of output is what it printed.
"""

import gc
import io
import json
import os
import sys

import django
from django.core.management import call_command

os.environ["DJANGO_SETTINGS_MODULE"] = "qadra.settings"
gc.disable()
django.setup()
for line in sys.stdin:
    call_command(*json.loads(line), stdout=(printed := io.StringIO()))
    print(json.dumps(printed.getvalue()), flush=True)
