"""A private MariaDB server for the tests that need a database which commits more than it is asked to."""

import os
import secrets
import shutil
import socket
import subprocess

import pytest
from waiting import eventually


@pytest.fixture(scope="session")
def mariadb_url(tmp_path_factory):
    """A SQLAlchemy URL, with its password, of a server on loopback that lasts for the session."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if server is None:
        pytest.skip("MariaDB is not installed (on Debian: apt-get install mariadb-server)")
    folder, password = tmp_path_factory.mktemp("mariadb"), secrets.token_hex(12)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=4M"]
    own += ["--user=root"] if os.geteuid() == 0 else []
    made = subprocess.run(["mariadb-install-db", *own, "--skip-test-db"], capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    (folder / "first.sql").write_text(
        "create database tests character set utf8mb4;\n"
        f"grant all on *.* to hedgerow@'127.0.0.1' identified by '{password}' with grant option;\n"
    )
    address = ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--skip-name-resolve"]
    log = folder / "server.log"
    command = [server, *own, *address, f"--init-file={folder}/first.sql"]
    with log.open("wb") as file, subprocess.Popen(command, stderr=file) as process:
        try:
            eventually(lambda: process.poll() is not None or "ready for connections" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield f"mysql+pymysql://hedgerow:{password}@127.0.0.1:{port}/tests"
        finally:
            process.kill()
