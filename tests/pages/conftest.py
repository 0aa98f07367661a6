import pytest
from bs4 import BeautifulSoup
from django.test import Client

FORM = "main form:has([name=submission_key])"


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

    def fill(self, path, selector=FORM, /, **typed):
        """Open a page, and return what its form would send with these values typed in."""
        typed = {name: value if isinstance(value, list) else [value] for name, value in typed.items()}
        return values_of(self.get(path), selector) | typed


def values_of(response, selector=FORM):
    """Return what a browser would send for the form on this page."""
    values = {}
    for control in response.page.select_one(selector).select("[name]:not([disabled], [type=submit], button)"):
        if control.name == "textarea":
            value = control.text.removeprefix("\n").replace("\n", "\r\n")
        elif control.name == "select":
            value = (control.select_one("[selected]") or control.option)["value"]
        elif control.get("type") not in ("checkbox", "radio"):
            value = control.get("value", "")
        elif control.has_attr("checked"):
            value = control.get("value", "on")
        else:
            continue
        values.setdefault(control["name"], []).append(value)
    return values


@pytest.fixture
def root(member):
    """A superuser."""
    api = member("root", "admin")
    api.user.is_superuser = True
    api.user.save()
    return api


def visit(member, **options):
    return Visitor(member.user, **options)
