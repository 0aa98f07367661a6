"""Sending email: the kind of connection `smtp`, and the tool `send_email`."""
