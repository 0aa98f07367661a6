import io

from django.core.management import call_command


def qadra(*arguments):
    call_command("notice", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_webhooks_are_managed_from_the_command_line(transactional_db, service):
    assert "signing secret: " in qadra("add", "chat", f"{service.url}/T0KEN", "--role", "approver", "--with-text")
    assert qadra("list").split()[5:] == ["chat", service.url.removeprefix("http://"), "approver", "True", "waiting"]
    qadra("add", "pager", service.url, "--on", "failure")
    assert qadra("list").split()[-1] == "failure"
    qadra("remove", "pager")
    qadra("test", "chat")
    assert service.calls("/T0KEN")[0].json()["event"] == "test"
    qadra("remove", "chat")
    assert "No outgoing webhooks" in qadra("list")


def test_the_mail_server_is_set_by_the_environment(embedded, mail, settings):
    embedded.env["QADRA_EMAIL_URL"] = f"smtp://127.0.0.1:{settings.EMAIL_PORT}"
    assert "QADRA_EMAIL_FROM" in embedded.run("notice", "test", "ada@example.com", expect=None).stderr
    embedded.env |= {"QADRA_EMAIL_FROM": "qadra@example.com", "QADRA_URL": "https://qadra.example"}
    embedded.run("notice", "test", "ada@example.com")
    assert [(each["From"], each["To"]) for each in mail.messages] == [("qadra@example.com", "ada@example.com")]
