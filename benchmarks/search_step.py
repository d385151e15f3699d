"""The `search` step of a whole run, as the two speed benchmarks time it."""

import tempfile

import pandas as pd

import hedgerow


def time_search(table: pd.DataFrame, family: str, grid: dict, candidates: int) -> tuple[float, pd.Series]:
    """Seconds, and each candidate's validation score. The table has the target `y` and the split `part`."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(f"{folder}/table.parquet")
        record = hedgerow.run(
            {
                "workspace": f"{folder}/workspace",
                "data": {"source": f"{folder}/table.parquet", "target": "y"},
                "split": {"column": "part"},
                "search": {"families": family, "folds": "holdout", family: grid},
            }
        )
        scores = pd.read_parquet(record.artifacts["trials"])["validation_score"]
    if len(scores) != candidates:
        raise SystemExit(f"hedgerow tried {len(scores)} candidates, and the peer tries {candidates}.")
    return next(step.seconds for step in record.steps if step.name == "search"), scores
