"""What the tests of the chat share."""

import json

from tests.pages.conftest import visit
from tests.standins.base import Reply


def breaks_after(text, *, hold=None):
    """A model's reply that streams some text, waits for the event `hold` if there is one, and then fails."""

    def frames():
        head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "stand-in"}
        choice = {"index": 0, "delta": {"role": "assistant", "content": text}, "finish_reason": None}
        yield f"data: {json.dumps({**head, 'choices': [choice]})}\n\n".encode()
        if hold:
            hold.wait(60)
        yield b'data: {"error": {"message": "the server fell over"}}\n\n'

    return Reply(frames(), headers={"Content-Type": "text/event-stream"})


def page_of(member, conversation, query=""):
    return visit(member).get(f"/chat/{conversation.rpartition('/')[2]}/{query}")


def texts(response, selector):
    return [" ".join(each.get_text(" ").split()) for each in response.page.select(selector)]
