"""A member who has signed in with a password, and uses the pages over HTTP."""

import httpx


class Session(httpx.Client):
    def __init__(self, base_url):
        super().__init__(base_url=base_url, timeout=90)

    def sign_in(self, username, password):
        self.submit("/login/", username=username, password=password)

    def submit(self, path, **fields):
        """Fills in the form on this page, which must accept it."""
        self.get(path)
        response = self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields})
        assert response.status_code == 302, response.text
