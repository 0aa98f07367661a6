import json
from datetime import UTC, datetime

import httpx
import pytest

from flows.services import catalog
from tests import services
from tests.triggers.conftest import add, execution_of, firings


class Alertmanager(services.Server):
    def __init__(self, hook):
        super().__init__()
        webhook = {"url": hook["url"], "http_config": {"authorization": {"credentials": hook["secret"]}}}
        route = {"receiver": "qadra", "group_by": ["alertname", "container"], "group_wait": "0s"}
        config = {
            "route": route | {"group_interval": "500ms"},
            "receivers": [{"name": "qadra", "webhook_configs": [webhook]}],
        }
        (self.folder / "config.yml").write_text(json.dumps(config))

    def command(self):
        alone = [f"--web.listen-address=127.0.0.1:{self.port}", "--cluster.listen-address="]
        return [services.program("prometheus-alertmanager"), "--config.file=config.yml", "--storage.path=data", *alone]

    def alert(self, instance, **fields):
        alert = {"labels": {"alertname": "Slow", "instance": instance}, "annotations": {"summary": "Checkout is slow"}}
        httpx.post(f"http://127.0.0.1:{self.port}/api/v2/alerts", json=[alert | fields]).raise_for_status()


@pytest.fixture
def hook(live_server, operator, settings):
    settings.QADRA_URL = live_server.url.replace("localhost", "127.0.0.1")
    [example] = [example for example in catalog.examples() if example.name == "incident-response"]
    given = {
        "alert": "{{ body.alerts[0].annotations.summary | default(body.alerts[0].labels.alertname) }}",
        "container": '{{ body.commonLabels.container | default("") }}',
    }
    flow = operator.save(example.flow_data)
    return add(operator, flow, condition="body.status == 'firing'", key="{{ body.groupKey }}", input=given)


def test_an_alert_starts_the_incident_example_and_its_end_starts_nothing(hook, operator, model):
    model.default = lambda asked: "The pool is exhausted."
    alertmanager = Alertmanager(hook).start()
    try:
        alertmanager.alert("web1")
        [firing] = services.eventually(lambda: firings(operator, hook))
        execution = execution_of(operator, firing)
        assert execution["input"]["alert"] == "Checkout is slow"
        assert execution["output"] == {"answer": "The pool is exhausted.", "restarted": False}
        alertmanager.alert("web1", endsAt=datetime.now(UTC).isoformat())
        services.eventually(lambda: firings(operator, hook)[1:])
    finally:
        alertmanager.remove()
    assert [each["outcome"] for each in firings(operator, hook)] == ["started", "ignored"]
