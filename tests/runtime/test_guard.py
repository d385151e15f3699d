from urllib.parse import urlsplit

import httpx
import pytest
from waiting import posted
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from hedgerow.flows.runtime.server_app import SameOriginOnly


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "https://other.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"host": "rebound.example", "origin": "http://rebound.example"},
        {"host": "rebound.example"},
    ],
)
def test_another_page_cannot_write(prefect_server, headers):
    # With no content type a browser sends this unasked, and Prefect reads it as JSON.
    answer = httpx.post(f"{prefect_server}/flows/", content='{"name": "planted"}', headers=headers)
    assert answer.status_code == 403
    assert "access-control-allow-origin" not in answer.headers
    assert httpx.get(f"{prefect_server}/flows/name/planted").status_code == 404


def test_another_page_cannot_open_a_websocket(prefect_server):
    address = urlsplit(prefect_server).netloc
    events = f"ws://{address}/api/events/in"
    with connect(events, origin=f"http://{address}", subprotocols=["prefect"]):
        pass
    with pytest.raises(InvalidStatus, match="403"), connect(events, origin="https://other.example"):
        pass


def test_a_password_admits_any_name_but_no_other_origin():
    guard = SameOriginOnly(None, has_password=True)
    assert guard.allows("models.example", "https://models.example")
    assert not guard.allows("models.example", "https://other.example")
    assert SameOriginOnly(None, has_password=False).allows("[::1]:4200", "http://[::1]:4200")


def test_the_ui_works_under_either_name_and_asks_no_other_host(prefect_server, page):
    flow_id = posted(f"{prefect_server}/flows/", {"name": "shown"})["id"]
    run = posted(f"{prefect_server}/flow_runs/", {"flow_id": flow_id, "name": "seen-run"})
    address = f"localhost:{urlsplit(prefect_server).port}"
    answers = []
    page.on("request", lambda request: answers.append(urlsplit(request.url).netloc))
    page.on("response", lambda response: response.status == 403 and answers.append(response.url))

    opened = page.goto(f"http://{address}/v2/runs/flow-run/{run['id']}")
    page.get_by_text("seen-run").first.wait_for()

    assert opened.headers["x-frame-options"] == "DENY"
    assert set(answers) - {""} == {address}
