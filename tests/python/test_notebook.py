"""A real notebook, in a real kernel, whose event loop is already running."""

import pytest
from pipelines import ONE_TREE, loans

TARGET = "<b>left</b>"


@pytest.mark.slow
@pytest.mark.usefixtures("prefect_server")
def test_a_notebook_trains_scores_and_shows_its_results(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    table = loans().drop(columns=["customer", "opened"]).rename(columns={"outcome": TARGET})
    table.to_csv(tmp_path / "loans.csv", index=False)
    spec = {"name": "churn", "data": {"target": TARGET, "id": "id"}, "search": ONE_TREE}
    cells = [
        f"import hedgerow, pandas\nspec = {spec!r}\nhedgerow.run(spec, pandas.read_csv('loans.csv'))",
        "model = hedgerow.load(spec)\nmodel",
        "model.predict({'income': 31, 'debt': 20, 'region': 'east'}, reasons=1)",
        "hedgerow.runs(spec)",
        "hedgerow.compare(spec, 1, 1)",
        "model.estimator()",
        "try: hedgerow.run(spec, pandas.DataFrame({'a': [1]}))\nexcept hedgerow.InputError as e: said = "
        "str(e)\nsaid",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert [output.text for cell in notebook.cells for output in cell.outputs if "text" in output] == []
    record, model, scores, runs, comparison, estimator, error = (
        cell.outputs[0].data for cell in notebook.cells
    )
    for shown in (record, model):
        assert "95% interval" in shown["text/html"]
        assert "&lt;b&gt;left" in shown["text/html"]
        assert TARGET not in shown["text/html"]
        assert TARGET in shown["text/plain"]
        assert len(shown["text/plain"]) < 3_000
    assert "probability_bad" in scores["text/html"]
    assert "0001" in runs["text/html"]
    assert "within noise" in comparison["text/html"]
    assert TARGET in error["text/plain"]
    assert estimator["text/plain"].startswith("Classifier(<hedgerow model")
