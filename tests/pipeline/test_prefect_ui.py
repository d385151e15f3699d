"""What a run leaves in Prefect, through the API and in the browser."""

import re

import pytest
from pipelines import ONE_TREE, loans, write_spec
from waiting import eventually, posted

import hedgerow

pytestmark = pytest.mark.slow

MARKUP = "<img src=x>|**b**&amp;[c]"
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
        ended = {name for name, task in tasks.items() if task["state_type"] == "COMPLETED"}
        return ended >= {step.name for step in rejected.steps} - {"evaluate"} and tasks

    tasks = eventually(finished_tasks)
    assert {name for name, task in tasks.items() if task["state_name"] != "Cached"} == {"report"}
    assert tasks["search"]["tags"] == ["hedgerow", "search"]

    alert = {"event": {"name": ["hedgerow.run.rejected"]}, "resource": {"id": ["hedgerow.spec.watched"]}}
    [event] = eventually(lambda: found("events", filter=alert)["events"])
    assert event["payload"]["reason"] == rejected.reasons[0]


def test_lists_give_the_score(prefect_server, runs):
    score = f"Test ROC AUC: {runs[0].test.metrics['roc_auc'].value:.3f}"
    this_run = {"flow_runs": {"id": {"any_": [runs[0].flow_run]}}}
    [flow_run] = posted(f"{prefect_server}/flow_runs/filter", this_run)
    described = {a["key"]: a["description"] for a in posted(f"{prefect_server}/artifacts/filter", this_run)}
    assert score in flow_run["state"]["message"] and score in described["watched-score"]


def test_names_in_other_alphabets_have_their_own_keys(prefect_server, tmp_path):
    def keys(name):
        record = hedgerow.run(write_spec(tmp_path, loans(), name=name))
        this_run = {"flow_runs": {"id": {"any_": [record.flow_run]}}}
        return {artifact["key"] for artifact in posted(f"{prefect_server}/artifacts/filter", this_run)}

    first, second = keys("отток"), keys("кредит")
    assert len(first) == len(second) > 3 and first.isdisjoint(second)


def test_the_browser_shows_the_artifacts_with_users_text_as_text(prefect_server, runs, page):
    from playwright.sync_api import expect

    def show(title, run=0, version="/v2"):
        query = {
            "artifacts": {
                "key": {"any_": [f"watched-{title}"]},
                "flow_run_id": {"any_": [runs[run].flow_run]},
            }
        }
        [artifact] = posted(f"{prefect_server}/artifacts/filter", query)
        page.goto(f"{prefect_server.removesuffix('/api')}{version}/artifacts/artifact/{artifact['id']}")
        return page.locator("main")

    expect.set_options(timeout=30_000)
    expect(show("score")).to_contain_text("Test ROC AUC: 0.")
    expect(show("rows").get_by_role("row", name="train")).to_contain_text("240")
    ranks = show("leaderboard").get_by_role("row")
    expect(ranks).to_have_text(
        [re.compile(row, re.DOTALL) for row in ("Rank", "1.*winner.*max_depth=", "2", "3")]
    )
    expect(show("depth").get_by_role("img", name="Tree depth")).to_have_js_property("naturalWidth", 720)
    expect(show("history", 1).get_by_role("img", name="history")).to_have_js_property("naturalWidth", 720)
    expect(show("findings")).to_contain_text(MARKUP)
    show("findings", version="")
    expect(page.locator("article.artifact-data-markdown")).to_contain_text(MARKUP)
