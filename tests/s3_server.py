"""A real S3 server on loopback. moto will not do for a workspace: it can let two writers win one race."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from waiting import eventually

BUCKET = "models"


@dataclass
class S3Server:
    environment: dict
    client: object
    process: subprocess.Popen


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS is not installed (from conda-forge: seaweedfs)")
    folder, secret = tmp_path_factory.mktemp("seaweedfs"), secrets.token_hex(12)
    user = {"name": "ann", "credentials": [{"accessKey": "ann", "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    with ExitStack() as held:
        ports = {
            f"{part}.port{kind}": held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
    line = [
        "weed",
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
    ]
    line += [
        "-s3",
        "-s3.port.iceberg=0",
        "-s3.config=s3.json",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=20",
    ]
    line += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "ann",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1,localhost",
    }
    client = boto3.Session("ann", secret, region_name="us-east-1").client(
        "s3", endpoint_url=endpoint, config=Config(proxies={}, retries={"total_max_attempts": 1})
    )

    def has_bucket():
        assert process.poll() is None, (folder / "log").read_text()[-2_000:]
        with suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=BUCKET)
        with suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")

    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(line, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            eventually(has_bucket, 180)
            yield S3Server(environment, client, process)
        finally:
            process.send_signal(signal.SIGKILL)


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """The URL of an empty place in it, with the settings that lead there."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    return f"s3://{BUCKET}/{secrets.token_hex(4)}/loans"
