"""A private PostgreSQL cluster for the tests that need a real database."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def postgres_url():
    """A SQLAlchemy URL, with its password, of a server on loopback that lasts for the session."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        pytest.skip(
            "PostgreSQL is not installed in /usr/lib/postgresql (on Debian: apt-get install postgresql)"
        )
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's temporary folders.
    user = "postgres" if os.geteuid() == 0 else None
    password = secrets.token_hex(12)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="hedgerow-postgres-") as folder:

        def run(program, *arguments):
            command = [installed[-1].with_name(program), "--pgdata=data", *arguments]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, f"{program} failed:\n{done.stdout}{done.stderr}"

        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)
        account = ["--username=hedgerow", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *account, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=server.log", f"--options={options}")
        try:
            yield f"postgresql+psycopg://hedgerow:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
