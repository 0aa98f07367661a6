"""Calls to language models: prompts, streamed replies, tool calls, token usage and prices."""
