import pytest
from bs4 import BeautifulSoup
from django.test import Client


class Visitor(Client):
    """A signed-in browser. Each response has its `page` parsed, and the `words` that a person would read there."""

    def __init__(self, user, **options):
        super().__init__(**options)
        self.force_login(user)

    def request(self, **request):
        response = super().request(**request)
        response.page = BeautifulSoup(response.content, "html.parser")
        response.words = " ".join(response.page.get_text(" ").split())
        return response

    def submit(self, path, data=None):
        return self.post(path, data, follow=True)


@pytest.fixture
def root(member):
    """A superuser."""
    api = member("root", "admin")
    api.user.is_superuser = True
    api.user.save()
    return api


def visit(member, **options):
    return Visitor(member.user, **options)
