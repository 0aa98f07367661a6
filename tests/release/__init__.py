"""Tests of what a release promises: later code goes on with its data, and still offers all that it offered.

They use the `qadra` command, HTTP, the `public` modules and Django's registries, so that private code is free to move.
"""
