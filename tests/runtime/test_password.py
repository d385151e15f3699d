"""One `hedgerow ui` with no setting at all, in a home that a run used first."""

import os
import shutil
import stat
import subprocess
import sys

import httpx
import pytest
from waiting import posted

from hedgerow.flows.runtime import own_server, settings
from hedgerow.flows.runtime.connection import configured_server, running_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def opened(migrated_database, tmp_path_factory):
    """The server's address, and how it says to sign in."""
    home = tmp_path_factory.mktemp("home")
    home.chmod(0o755)
    shutil.copy(migrated_database, home / "prefect.db")
    with settings.environment({"HEDGEROW_HOME": str(home)}):
        # As 0.1.0 left a home: with a memo of block types that were never registered.
        memo = {"PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "true"}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(own_server, "INHERITED", (*own_server.INHERITED, *memo))
            with own_server.temporary_server("a:b", memo) as server:
                server.wait()
        assert (home / "memo_store.toml").exists()
        environment = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
        line = [sys.executable, "-m", "hedgerow", "ui", "--port", "0"]
        with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[2], process.stdout.readline()
            finally:
                process.terminate()


def test_nothing_is_shown_without_the_password_which_only_the_owner_can_read(opened):
    url, advice = opened
    password = own_server.password_path().read_text().strip()
    assert stat.S_IMODE(own_server.password_path().stat().st_mode) == 0o600
    assert str(own_server.password_path()) in advice and password.partition(":")[2] not in advice
    assert own_server.own_password() == password
    report = "hedgerow/reports/00000000-0000-0000-0000-000000000000/1"
    for method, route in [("POST", "flow_runs/filter"), ("POST", "artifacts/filter"), ("GET", report)]:
        statuses = [
            httpx.request(method, f"{url}/api/{route}", auth=auth, trust_env=False).status_code
            for auth in (None, ("hedgerow", ""), tuple(password.split(":")))
        ]
        assert statuses == [401, 401, 404 if route == report else 200]


def test_commands_find_the_password(opened):
    url, _ = opened
    found = [
        running_server({}),
        running_server({settings.CLIENT_PASSWORD: "for:another"}),
        configured_server({settings.API_URL: f"{url.replace('127.0.0.1', 'localhost')}/api"}),
    ]
    assert {(one.api_url, one.password) for one in found} == {(f"{url}/api", own_server.kept_password())}


def test_the_advice_signs_a_browser_in(opened, page):
    page.set_default_timeout(90_000)
    page.goto(f"{opened[0]}/v2/")
    page.locator("input[type=password]").fill(own_server.password_path().read_text().strip())
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Runs", exact=True).wait_for()
    assert page.locator("input[type=password]").count() == 0


def test_the_block_types_are_there(opened):
    auth = tuple(own_server.kept_password().split(":"))
    slugs = {kind["slug"] for kind in posted(f"{opened[0]}/api/block_types/filter", auth=auth)}
    assert {"secret", "slack-webhook"} <= slugs
