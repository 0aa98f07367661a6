"""Mailbox triggers: `imap` reaches the server, `messages` reads a mail, and `polling` starts the executions."""
