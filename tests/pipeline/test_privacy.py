"""What others on the machine can see of a workspace, and what it keeps of a URL."""

import stat
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from pipelines import command_here, loans, write_spec


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("made", [None, 0o770])
def test_a_new_workspace_is_its_owners_and_one_made_beforehand_keeps_its_mode(tmp_path, made):
    workspace = tmp_path / "loans.hedgerow"
    if made:
        workspace.mkdir()
        workspace.chmod(made)
    assert command_here("run", write_spec(tmp_path, loans())).returncode == 0
    assert mode(workspace) == (made or 0o700)


def test_no_part_of_a_query_string_is_kept_or_shown(tmp_path):
    loans().to_csv(tmp_path / "all loans.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        runs = []
        for name in ("all loans.csv", "no loans.csv"):
            source = f"http://127.0.0.1:{server.server_port}/{name}?opensesame and 'opensesame'"
            runs.append(command_here("run", write_spec(tmp_path, data={"source": source})))
        server.shutdown()
    assert [run.returncode for run in runs] == [0, 2]
    kept = [path.read_bytes() for path in (tmp_path / "loans.hedgerow").rglob("*") if path.is_file()]
    assert b"opensesame" not in b"".join([*kept, *(f"{run.stdout}{run.stderr}".encode() for run in runs)])
