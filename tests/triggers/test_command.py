import io
import json

import pytest
from django.core.management import call_command

from tests.graphs import line
from tests.triggers.conftest import call, execution_of


def qadra(*arguments):
    call_command("trigger", *arguments, stdout=(printed := io.StringIO()))
    return printed.getvalue()


def test_triggers_are_managed_from_the_command_line(operator, settings, capsys):
    settings.QADRA_URL = "https://qadra.example"
    operator.save(line(), name="report")
    assert "next: " in qadra("add", "report", "yearly", "--cron", "0 9 1 1 *", "--as", "olive")
    qadra("change", "report", "yearly", "--timezone", "Asia/Tokyo")
    assert "0 9 1 1 * (Asia/Tokyo)" in qadra("list")
    hook = json.loads(qadra("add", "report", "ci", "--webhook", "--as", "olive", "--input", '{"n": 1}', "--json"))
    assert hook["url"] == f"https://qadra.example/hooks/{hook['id']}"
    qadra("pause", "report", "ci")
    call(hook, expect=409)
    qadra("resume", "report", "ci")
    execution = execution_of(operator, call(json.loads(qadra("secret", "report", "ci", "--json"))))
    assert execution["input"] == {"n": 1}
    assert execution["id"] in qadra("log", "report", "ci")
    qadra("remove", "report", "ci")
    assert [each["name"] for each in json.loads(qadra("list", "report", "--json"))["results"]] == ["yearly"]
    with pytest.raises(SystemExit, match="2"):
        qadra("pause", "report", "yaerly")
    assert 'did you mean "yearly"' in capsys.readouterr().err
