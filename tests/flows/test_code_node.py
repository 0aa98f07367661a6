import pytest

from tests.graphs import line, node


def run(api, code, **input):
    return api.run(line(node("Code", code=code, input={name: f"{{{{ {name} }}}}" for name in input})), input)


def test_main_takes_its_input_and_its_result_is_written(operator):
    done = run(operator, "import json\ndef main(rows):\n  print('hi')\n  return {'sum': sum(rows)}", rows=[1, 2])
    assert done["output"]["n1"] == {"sum": 3}
    assert operator.events(done, "node_completed")[1]["data"]["note"] == "hi"


def test_an_exception_names_its_line(operator):
    assert 'node "n1": line 3: ZeroDivisionError' in run(operator, "def main():\n  a = 0\n  return 1 / a")["error"]


@pytest.mark.parametrize("result", ["{1, 2}", "float('nan')", "b'x'"])
def test_a_result_that_is_not_json_fails_the_node(operator, result):
    assert "JSON" in run(operator, f"def main(): return {result}")["error"]


def test_code_sees_no_file_and_no_environment(operator, tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("hunter2")
    monkeypatch.setenv("A_SECRET", "hunter2")
    for body in (f"open({str(secret)!r}).read()", "os.environ['A_SECRET']"):
        done = run(operator, f"import os\ndef main(): return {body}")
        assert (done["status"], "hunter2" in str(done)) == ("failed", False)
