"""The audit beside cleanlab on real tables with flipped labels, and what it finds in them as they are.

Usage: python benchmarks/label_noise.py --data FOLDER [--repeats N] [--tables NAME ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from real_tables import RealTable, real_tables
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from threadpoolctl import threadpool_limits

from hedgerow.audit.run import run_audit
from hedgerow.holdout.classes import define_problem
from hedgerow.learners.interface import Flags, Floats
from hedgerow.model.examples import to_examples
from hedgerow.model.features import learn_features
from hedgerow.schemas.data_spec import ColumnSpec, DataSpec
from hedgerow.schemas.problem import Problem
from hedgerow.schemas.spec import AuditSpec, Spec
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.validate import validate

FLIPPED_SHARE = 0.1
_MOST_BOOSTED_CATEGORIES = 255


def training_rows(table: RealTable, ignore: tuple[str, ...]) -> tuple[pd.DataFrame, Problem]:
    """Typed as a run types them; rows with the same features share a group."""
    dates = {name: ColumnSpec(type="date", format=form) for name, form in table.dates.items()}
    data = DataSpec(
        source=str(table.file),
        target=table.target,
        task=table.task,
        ignore=ignore,
        missing=table.missing,
        columns=dates,
    )
    spec = Spec(data=data)
    typed = validate(read_source(data, table.file.parent).frame, spec, None)
    rows = typed.rows[table.parts()[typed.rows["_row"] - 1] == "train"].reset_index(drop=True)
    groups = rows.groupby(list(typed.contract.inputs), dropna=False, observed=True).ngroup()
    rows = rows.assign(_key=rows["_row"].astype("str"), _group=groups)
    return rows, define_problem(rows[table.target], typed.contract, spec, ())


def flip(rows: pd.DataFrame, problem: Problem, seed: int) -> tuple[pd.DataFrame, Flags]:
    """Gives a tenth of the rows another class at random."""
    rng = np.random.default_rng(seed)
    flipped = rng.permutation(len(rows)) < round(FLIPPED_SHARE * len(rows))
    labels = rows[problem.target].cat
    count = len(labels.categories)
    codes = (labels.codes + flipped * rng.integers(1, count, len(rows))) % count
    return rows.assign(**{problem.target: pd.Categorical.from_codes(codes, labels.categories)}), flipped


def by_hedgerow(rows: pd.DataFrame, problem: Problem, seed: int) -> tuple[Floats, Flags]:
    audited = run_audit(rows, problem, AuditSpec(), seed).rows
    return audited["label_suspicion"].to_numpy(), audited["suspect_label"].to_numpy()


def by_cleanlab(rows: pd.DataFrame, problem: Problem, seed: int) -> tuple[Floats, Flags]:
    """Its defaults, on five-fold probabilities from scikit-learn's default gradient boosting."""
    examples = to_examples(rows, problem, learn_features(rows, problem.inputs))
    labels = examples.target.astype(int)
    categorical = [
        0 < len(column.categories or ()) <= _MOST_BOOSTED_CATEGORIES for column in examples.columns
    ]
    model = HistGradientBoostingClassifier(categorical_features=categorical, random_state=seed)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    chances = cross_val_predict(model, examples.values, labels, cv=folds, method="predict_proba")
    return 1 - get_label_quality_scores(labels, chances), find_label_issues(labels, chances, n_jobs=1)


def compare(table: RealTable, repeats: int) -> list[dict[str, object]]:
    """Means over the repeats; precision pools their flags, and is blank where there are none."""
    rows, problem = training_rows(table, table.ignore)
    noisy = [flip(rows, problem, seed) for seed in range(repeats)]
    flipped = np.array([flips for _, flips in noisy])
    results = []
    for name, tool in (("hedgerow", by_hedgerow), ("cleanlab", by_cleanlab)):
        start = time.process_time()
        clean_flags = tool(rows, problem, 0)[1]
        judged = [tool(flipped_rows, problem, seed) for seed, (flipped_rows, _) in enumerate(noisy)]
        scores, flags = map(np.array, zip(*judged, strict=True))
        results.append(
            {
                "table": table.name,
                "tool": name,
                "average precision": np.mean(list(map(average_precision_score, flipped, scores))),
                "precision": flipped[flags].mean() if flags.any() else np.nan,
                "recall": flags[flipped].mean(),
                "flagged with no flips": clean_flags.mean(),
                "CPU seconds": (time.process_time() - start) / (repeats + 1),
            }
        )
    return results


def survey(table: RealTable) -> dict[str, object]:
    """The audit with no column ignored."""
    rows, problem = training_rows(table, ())
    start = time.process_time()
    summary = run_audit(rows, problem, AuditSpec(), 0).summary
    return {
        "table": table.name,
        "rows": len(rows),
        "CPU seconds": time.process_time() - start,
        **summary.flagged,
        "leaks": ", ".join(summary.leaks),
        "left out": ", ".join(summary.unusable),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds datasets.json")
    parser.add_argument("--repeats", type=int, default=3, help="how many draws of flipped labels")
    parser.add_argument("--tables", nargs="+", help="default: all")
    arguments = parser.parse_args()
    tables = [t for t in real_tables(arguments.data) if t.name in (arguments.tables or [t.name])]
    print(
        pd.DataFrame(map(survey, tables)).to_string(index=False, float_format="%.1f"), end="\n\n", flush=True
    )

    results = [row for t in tables if t.task == "classification" for row in compare(t, arguments.repeats)]
    if results:
        figures = pd.DataFrame(results)
        print(figures.to_string(index=False, float_format="%.3f", na_rep="-"), end="\n\n")
        ours, theirs = (
            figures[figures["tool"] == tool].set_index("table") for tool in ("hedgerow", "cleanlab")
        )
        wins = (ours["average precision"] >= theirs["average precision"]).sum()
        print(f"Average precision at least cleanlab's: {wins} of {len(ours)} tables")
        print(f"Lowest precision where flags were raised: {ours['precision'].min():.3f}")
        print(f"Most rows flagged with no flips: {ours['flagged with no flips'].max():.2%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
