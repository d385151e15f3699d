"""Times the `search` step over 48 trees, beside one DecisionTreeClassifier for each.

Both sides get the same rows, grid and criterion, and are judged by their best validation ROC AUC.
Nearly all of the running time is scikit-learn's.
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd
from search_step import time_search
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

COLUMNS = 30
DEPTHS = list(range(1, 13))
MIN_LEAVES = [1, 5, 20, 50]


def make_table(train_rows: int) -> pd.DataFrame:
    """Clustered classes with noisy labels, and a quarter as many rows again for validation."""
    rows = train_rows + train_rows // 4
    values, target = make_classification(rows, COLUMNS, n_informative=12, flip_y=0.1, random_state=0)
    table = pd.DataFrame(values, columns=[f"x{place}" for place in range(COLUMNS)])
    return table.assign(y=target, part=np.where(np.arange(rows) < train_rows, "train", "validation"))


def time_hedgerow(table: pd.DataFrame, criterion: str) -> tuple[float, float]:
    """Seconds, and the best validation ROC AUC."""
    grid = {"max_depth": DEPTHS, "min_leaf": MIN_LEAVES, "criterion": criterion, "splits": "binary"}
    seconds, scores = time_search(table, "tree", grid, len(DEPTHS) * len(MIN_LEAVES))
    return seconds, scores.max()


def time_scikit_learn(table: pd.DataFrame, criterion: str) -> tuple[float, float]:
    """Seconds spent in `fit` alone, and the best validation ROC AUC."""
    train, held_out = (table[table["part"] == part] for part in ("train", "validation"))
    x, held_x = (rows.iloc[:, :COLUMNS].to_numpy(np.float32) for rows in (train, held_out))
    seconds, scores = 0.0, []
    for depth, leaf in itertools.product(DEPTHS, MIN_LEAVES):
        model = DecisionTreeClassifier(
            criterion=criterion, max_depth=depth, min_samples_leaf=leaf, random_state=0
        )
        started = time.perf_counter()
        model.fit(x, train["y"])
        seconds += time.perf_counter() - started
        scores.append(roc_auc_score(held_out["y"], model.predict_proba(held_x)[:, 1]))
    return seconds, max(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="training rows")
    parser.add_argument("--criterion", choices=["gini", "entropy"], default="gini")
    options = parser.parse_args()
    table = make_table(options.rows)
    print(f"{options.rows:,} rows x {COLUMNS} columns, 48 candidates, {options.criterion}")
    # A small run first, so that the timed one finds the compiled code cached, as all but a user's first do.
    time_hedgerow(make_table(400), options.criterion)
    ours, our_auc = time_hedgerow(table, options.criterion)
    print(f"hedgerow                {ours:7.2f} s  best ROC AUC {our_auc:.4f}", flush=True)
    theirs, their_auc = time_scikit_learn(table, options.criterion)
    print(f"DecisionTreeClassifier  {theirs:7.2f} s  best ROC AUC {their_auc:.4f}")
    print(f"{theirs / ours:.1f} times faster, ROC AUC {our_auc - their_auc:+.4f}")


if __name__ == "__main__":
    main()
