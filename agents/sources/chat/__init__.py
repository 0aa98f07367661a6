"""Posting to a chat service: the kind of connection `chat`, and the tool `post_message`."""
