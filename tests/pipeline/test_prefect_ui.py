"""What a run leaves in Prefect, through the API and in the browser."""

import pytest
from pipelines import ONE_TREE, loans, write_spec
from waiting import eventually, posted

import hedgerow

MARKUP = "<img src=x>|**b**"
DEPTHS = ONE_TREE | {"tree": ONE_TREE["tree"] | {"max_depth": [1, 2, 3]}}


@pytest.fixture(scope="module")
def runs(prefect_server, tmp_path_factory):
    """A completed run, and a cached one that a gate rejects."""
    folder, table = tmp_path_factory.mktemp("ui"), loans().assign(**{MARKUP: 1})
    first = hedgerow.run(write_spec(folder, table, name="Watched", search=DEPTHS))
    gates = {"gates": {"roc_auc": {"min": 0.99}}}
    return first, hedgerow.run(write_spec(folder, name="Watched", search=DEPTHS, review=gates))


def test_tasks_are_named_tagged_and_cached_and_a_rejection_is_an_event(prefect_server, runs):
    def found(what, **query):
        return posted(f"{prefect_server}/{what}/filter", query)

    rejected = runs[1]
    this_run = {"id": {"any_": [rejected.flow_run]}}
    [flow_run] = found("flow_runs", flow_runs=this_run)
    assert (flow_run["name"], flow_run["tags"]) == ("Watched 0002", ["Watched", "hedgerow"])
    assert (flow_run["state_type"], flow_run["state_name"]) == ("FAILED", "Rejected")
    assert "review.gates.roc_auc.min" in flow_run["state"]["message"]

    def finished_tasks():
        tasks = {task["name"]: task for task in found("task_runs", flow_runs=this_run)}
        return len(tasks) == 9 and all(task["state_type"] == "COMPLETED" for task in tasks.values()) and tasks

    tasks = eventually(finished_tasks)
    assert {name for name, task in tasks.items() if task["state_name"] != "Cached"} == {"review", "report"}
    assert tasks["search"]["tags"] == ["hedgerow", "search"]

    alert = {"event": {"name": ["hedgerow.run.rejected"]}, "resource": {"id": ["hedgerow.spec.watched"]}}
    [event] = eventually(lambda: found("events", filter=alert)["events"])
    assert event["payload"]["reason"] == rejected.reasons[0]


def test_the_browser_shows_the_artifacts_with_users_text_as_text(prefect_server, runs, page):
    from playwright.sync_api import expect

    def show(title):
        query = {
            "artifacts": {"key": {"any_": [f"watched-{title}"]}, "flow_run_id": {"any_": [runs[0].flow_run]}}
        }
        [artifact] = posted(f"{prefect_server}/artifacts/filter", query)
        page.goto(f"{prefect_server.removesuffix('/api')}/v2/artifacts/artifact/{artifact['id']}")
        return page.locator("main")

    expect.set_options(timeout=30_000)
    expect(show("score")).to_contain_text("Test ROC AUC: 0.")
    expect(show("rows").get_by_role("row", name="train")).to_contain_text("240")
    expect(show("leaderboard").get_by_role("row")).to_have_count(4)
    expect(show("depth").get_by_role("img", name="tree depth")).not_to_have_js_property("naturalWidth", 0)
    expect(show("findings").get_by_role("cell", name=MARKUP)).to_be_visible()
