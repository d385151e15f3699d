"""Two things about the batches that a champion meets, on tables that it was not built for.

The error of the estimated score on shifted inputs, against that of assuming the test score: the target is
at most half. And how often `predict` refuses a sound batch, or scores a broken one.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from plain_runs import run_plainly

import hedgerow
from hedgerow.errors import BrokenBatchError
from hedgerow.monitoring.monitor import monitor_job
from hedgerow.monitoring.watch import Watch
from hedgerow.scoring.scorer import Scorer
from hedgerow.serving.choice import choose_model
from hedgerow.spec_file import load_job

SEARCH = {"effort": "quick", "families": ["boosted"], "folds": "holdout"}
ROWS = 4_000


def shifted(live: pd.DataFrame, name: str, rng: np.random.Generator) -> Iterator[pd.DataFrame]:
    """Real rows with their real outcomes, drawn mostly from the low end of a column, or from its high end."""
    ranks = live[name].rank(pct=True).fillna(0.5)
    for lean in (-6, 6):
        yield live.sample(
            min(ROWS, len(live) // 4), weights=np.exp(lean * ranks), replace=True, random_state=rng
        )


def sound_batches(live: pd.DataFrame, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    column = live[name]
    if column.dtype.kind not in "if":
        for value in column.value_counts().index[:4]:
            yield "one segment", live[column == value].head(500)
        return
    yield "the top 2%", live.nlargest(len(live) // 50, name)
    yield "a sweep", live.iloc[[0] * 100].assign(**{name: np.linspace(0, 10 * column.max(), 100)})
    yield "drift", live.head(500).assign(**{name: column.head(500) * 1.3})


def broken_batches(live: pd.DataFrame, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
    rows = live.head(500)
    yield "blank", rows.assign(**{name: np.nan})
    if rows[name].dtype.kind in "if":
        yield from ((f"x{factor}", rows.assign(**{name: rows[name] * factor})) for factor in (12, 100))
    else:
        yield "recoded", rows.assign(**{name: "new " + rows[name]})


def is_refused(model: object, rows: pd.DataFrame) -> bool:
    try:
        model.predict(rows.drop(columns="id"))
    except BrokenBatchError:
        return True
    return False


def measure(path: Path, target: str, folder: Path) -> None:
    rng, table = np.random.default_rng(0), pd.read_csv(path).sample(frac=1, random_state=0)
    table = table.assign(id=[f"r{row}" for row in range(len(table))])
    known, live = table[: min(len(table) // 2, 10_000)], table[min(len(table) // 2, 10_000) :]
    spec = {"workspace": str(folder), "data": {"target": target, "id": "id"}, "search": SEARCH}
    run_plainly(spec, known)
    chosen, model, batches = choose_model(spec), hedgerow.load(spec), []
    numbers = [name for name in model.columns if live[name].dtype.kind in "if" and live[name].nunique() > 5]
    for rows in (rows for name in numbers[:6] for rows in shifted(live, name, rng)):
        batches.append(rows := rows.assign(id=[f"{len(batches)}-{row}" for row in range(len(rows))]))
        scorer = Scorer(chosen.model, chosen.contract)
        list(Watch.of(chosen, scorer, "shifted", True, force=True).over(scorer.chunks(rows, folder)))
    figures = [one.metrics[one.metric] for one in monitor_job(load_job(spec), pd.concat(batches)).periods]
    ours, assumed = np.mean(
        [np.abs([one.estimated - one.value, one.promised - one.value]) for one in figures], 0
    )
    print(f"{path.stem}: the estimate errs by {ours:.4g}, the test score {assumed:.4g}: {ours / assumed:.2f}")
    for said, made, wrong in (
        ("sound refused", sound_batches, True),
        ("broken scored", broken_batches, False),
    ):
        tried = [
            (kind, name, is_refused(model, rows)) for name in model.columns for kind, rows in made(live, name)
        ]
        errors = Counter(f"{kind} {name}" for kind, name, refused in tried if refused == wrong)
        print(f"  {said}: {errors.total()} of {len(tried)}", ", ".join(errors), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FILE:TARGET", help="a CSV file and its target column")
    for named in parser.parse_args().tables:
        path, _, target = named.rpartition(":")
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(path), target, Path(folder, "workspace"))


if __name__ == "__main__":
    main()
