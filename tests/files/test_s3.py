"""Files in a bucket of a real S3 server."""

from datetime import timedelta

import boto3
import pytest
from django.utils import timezone

from flows.models import Execution
from flows.services import attachments
from qadra import environment
from qadra.core.storage import StoredFile
from qadra.settings import files as file_settings
from tests import services
from tests.graphs import line, node
from tests.knowledge.uploads import upload


@pytest.fixture
def configure(monkeypatch):
    """Sets QADRA_S3_ variables, and gives the storage that they mean with the problems that a start would report."""

    def configure(**variables):
        monkeypatch.setattr(environment, "problems", [])
        for name, value in variables.items():
            monkeypatch.setenv(f"QADRA_S3_{name}", value)
        return file_settings._bucket(), environment.problems

    return configure


@pytest.fixture
def bucket(configure, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = services.S3().start()
    keys = {"aws_access_key_id": server.access_key, "aws_secret_access_key": server.secret_key}
    made = boto3.resource("s3", endpoint_url=server.url(), region_name="us-east-1", **keys).create_bucket(Bucket="team")
    where = {"BUCKET": "team", "PREFIX": "/qadra/", "ENDPOINT_URL": server.url(), "REGION": "us-east-1"}
    storage, _ = configure(**where, ACCESS_KEY=server.access_key, SECRET_KEY=server.secret_key)
    settings.STORAGES, settings.MEDIA_ROOT = {**settings.STORAGES, "default": storage}, tmp_path / "unused"
    yield made
    server.remove()


def test_files_are_stored_read_and_deleted_in_a_bucket_and_never_in_the_folder(bucket, configure, operator, settings):
    flow = line(node("WriteFile", name="a.csv", text="id,sum\nA,1"), node("ReadTable", file="n1"))
    output = operator.run(flow)["output"]
    download = f"/files/{output['n1']['id']}"
    assert (output["n2"]["rows"], operator.send("GET", download).content) == ([{"id": "A", "sum": 1}], b"id,sum\nA,1")
    assert [each.key for each in bucket.objects.all()] == [f"qadra/{StoredFile.objects.get().path}"]

    working = settings.STORAGES
    settings.STORAGES = {**working, "default": configure(PREFIX="elsewhere")[0]}
    assert "a.csv is missing from the storage" in operator.send("GET", download).json()["error"]["message"]
    settings.STORAGES = {**working, "default": configure(SECRET_KEY="another-secret")[0]}
    assert "cannot store a file in S3 (SignatureDoesNotMatch)" in upload(operator, "b.csv", "b", expect=503)["message"]
    assert "cannot read a file in S3" in operator.get(download, expect=503)["message"]
    settings.STORAGES = working

    Execution.objects.all().delete()
    StoredFile.objects.update(created_at=timezone.now() - timedelta(days=2))
    attachments.discard_unused()
    assert (list(bucket.objects.all()), settings.MEDIA_ROOT.exists()) == ([], False)


def test_settings_that_cannot_work_are_named_at_the_start(configure, monkeypatch):
    assert configure() == (None, [])
    monkeypatch.setattr(file_settings, "find_spec", lambda name: None)
    no_bucket, one_key, no_extra = configure(ACCESS_KEY="half-of-a-pair")[1]
    assert "QADRA_S3_BUCKET must be set" in no_bucket
    assert "QADRA_S3_SECRET_KEY" in one_key
    assert 'pip install "qadra[s3]"' in no_extra
