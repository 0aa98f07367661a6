from django.test import Client

from tests.knowledge.library import add, assert_fact, facts


def signed_in(api):
    client = Client()
    client.force_login(api.user)
    return client


def test_the_admin_and_the_page_show_only_what_the_member_may_read(finance, admin, user, embeddings):
    document = add(finance, "Takeover plan", "We buy Globex.", roles=["finance"])
    fact = assert_fact(finance, "Acme", "plans", "Takeover", roles=["finance"])
    lists = ["/admin/knowledge/document/", "/admin/knowledge/triple/", "/knowledge/", "/knowledge/?q=acme+globex"]
    ones = [f"{lists[0]}{document['id']}/change/", f"{lists[1]}{fact['id']}/change/"]
    for path in (*lists, *ones):
        assert b"Takeover" in signed_in(finance).get(path).content
        assert b"Takeover" not in signed_in(admin).get(path, follow=True).content
    assert signed_in(admin).post(f"/knowledge/documents/{document['id']}/delete/").status_code == 404
    assert signed_in(user).post("/knowledge/").status_code == 403


def test_an_operator_asserts_and_deletes_a_fact_in_the_admin(operator):
    client, given = signed_in(operator), {"subject": "Acme", "predicate": "makes", "object": "robots"}
    assert client.post("/admin/knowledge/triple/add/", {**given, "roles": "operator"}).status_code == 302
    [fact] = facts(operator, "subject=ACME")
    assert (fact["asserter"], fact["roles"]) == ("olive", ["operator"])
    client.post(f"/admin/knowledge/triple/{fact['id']}/delete/", {"post": "yes"})
    assert facts(operator) == []
