"""The admin's form of a new connection, in a browser."""

from playwright.sync_api import expect


def test_the_form_shows_only_the_fields_of_the_chosen_kind(person):
    page = person("ada", "admin")
    page.goto("/admin/core/connection/add/")
    of_http = [page.get_by_label("Headers"), page.get_by_label("Approve writes"), page.get_by_text("OAuth 2")]
    for kind, example in (("HTTP", "https://crm"), ("Database", "postgresql://")):
        page.get_by_label("Kind").select_option(label=kind)
        assert page.locator("#id_url").get_attribute("placeholder").startswith(example)
        expect(page.get_by_label("Only tables")).to_be_visible(visible=kind == "Database")
        for control in of_http:
            expect(control).to_be_visible(visible=kind == "HTTP")
