"""Sources in a bucket, on an S3 server that checks signatures."""

import json
import os
import traceback

import pytest

from hedgerow.errors import InputError, SourceUnavailableError

TABLE = b"x,y\n1,a\n2,b\n"
EVERYTHING = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    """A client of the server, which the environment names as it would for a user."""
    import boto3
    from moto import settings
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    nowhere = str(tmp_path_factory.mktemp("aws") / "none")
    environment = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": nowhere,
        "AWS_SHARED_CREDENTIALS_FILE": nowhere,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        users = boto3.Session().client("iam")
        users.create_user(UserName="ann")
        users.put_user_policy(UserName="ann", PolicyName="all", PolicyDocument=json.dumps(EVERYTHING))
        key = users.create_access_key(UserName="ann")["AccessKey"]
        client = boto3.Session().client("s3")
        client.create_bucket(Bucket="loans")
        client.put_object(Bucket="loans", Key="in/1.csv", Body=TABLE)
        patch.setenv("AWS_ACCESS_KEY_ID", key["AccessKeyId"])
        patch.setenv("AWS_SECRET_ACCESS_KEY", key["SecretAccessKey"])
        patch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
        yield boto3.Session().client("s3")
    server.stop()


def refusal(desk, source):
    with pytest.raises(InputError) as caught:
        desk.read(source=source)
    return caught.type, "".join(traceback.format_exception(caught.value, limit=0))


def test_a_second_read_finds_what_has_changed_since(desk, bucket):
    assert len(desk.read(source="s3://loans/in/*.csv").rows) == 2
    bucket.put_object(Bucket="loans", Key="in/2.csv", Body=TABLE)
    bucket.put_object(Bucket="loans", Key="in/1.csv", Body=TABLE + b"3,a\n")
    assert len(desk.read(source="s3://loans/in/*.csv").rows) == 5


@pytest.mark.parametrize(
    "place", ["loans/in/0.csv", "loans/out/*.csv", "lost/1.csv", "lost/*.csv", "a b/1.csv"]
)
def test_a_missing_key_or_bucket_is_no_outage(desk, bucket, place):
    kind, said = refusal(desk, f"s3://{place}")
    assert kind is InputError and f"s3://{place}: cannot be read" in said


@pytest.mark.parametrize("place", ["in/1.csv", "in/*.csv"])
def test_a_wrong_or_missing_secret_is_no_outage(desk, bucket, monkeypatch, place):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    kind, said = refusal(desk, f"s3://loans/{place}")
    assert kind is InputError and "signature" in said.lower() and "hunter2" not in said
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    kind, said = refusal(desk, f"s3://loans/{place}")
    assert kind is InputError and "credentials" in said


def test_a_server_that_is_down_is_an_outage(desk, bucket, monkeypatch, closed_port):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed_port}")
    assert refusal(desk, "s3://loans/in/*.csv")[0] is SourceUnavailableError
