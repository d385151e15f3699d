"""Times the `search` step over 40 schedules and rates, beside one SGDRegressor for each.

Both sides get the same rows and epochs, and are judged by their best validation RMSE.
"""

import argparse
import itertools
import time

import numpy as np
import pandas as pd
from search_step import time_search
from sklearn.linear_model import LinearRegression, SGDRegressor
from sklearn.metrics import root_mean_squared_error

COLUMNS = 50
# Each side's rates span the range that suits it: hedgerow steps once a batch, scikit-learn once a row.
OUR_GRID = {
    "schedule": ["constant", "inverse_time", "cosine", "one_cycle"],
    "learning_rate": np.geomspace(0.002, 1, 10).round(4).tolist(),
}
THEIR_SCHEDULES = [
    {"learning_rate": "constant"},
    *({"learning_rate": "invscaling", "power_t": power} for power in (0.1, 0.25, 0.5)),
]
THEIR_RATES = np.geomspace(1e-5, 1e-2, 10)


def make_table(train_rows: int) -> pd.DataFrame:
    """Correlated columns of unit variance, with a quarter as many rows again for validation."""
    rng, rows = np.random.default_rng(0), train_rows + train_rows // 4
    values = 0.8 * rng.normal(size=(rows, COLUMNS)) + 0.6 * rng.normal(size=(rows, 1))
    table = pd.DataFrame(values, columns=[f"x{place}" for place in range(COLUMNS)])
    target = values @ rng.normal(size=COLUMNS) + rng.normal(scale=3, size=rows)
    return table.assign(y=target, part=np.where(np.arange(rows) < train_rows, "train", "validation"))


def time_hedgerow(table: pd.DataFrame, loss: str, epochs: int) -> tuple[float, float]:
    """Seconds, and the best validation RMSE."""
    # In batches, because a full-batch candidate would stop computing once it had converged.
    linear = {**OUR_GRID, "solver": "descent", "loss": loss, "l2": 0, "epochs": epochs, "batch_size": 2048}
    seconds, scores = time_search(table, "linear", linear, len(THEIR_SCHEDULES) * len(THEIR_RATES))
    return seconds, scores.min()


def time_scikit_learn(table: pd.DataFrame, epochs: int) -> tuple[float, float]:
    """Seconds spent in `fit` alone, and the best validation RMSE."""
    train, held_out = (table[table["part"] == part] for part in ("train", "validation"))
    x, held_x = (np.ascontiguousarray(rows.iloc[:, :COLUMNS]) for rows in (train, held_out))
    seconds, errors = 0.0, []
    for schedule, rate in itertools.product(THEIR_SCHEDULES, THEIR_RATES):
        model = SGDRegressor(penalty=None, eta0=rate, max_iter=epochs, tol=None, random_state=0, **schedule)
        started = time.perf_counter()
        model.fit(x, train["y"])
        seconds += time.perf_counter() - started
        errors.append(root_mean_squared_error(held_out["y"], model.predict(held_x)))
    return seconds, min(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="training rows")
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args()
    table = make_table(options.rows)
    print(f"{options.rows:,} rows x {COLUMNS} columns, 40 candidates, {options.epochs} epochs")
    train, held_out = table[: options.rows], table[options.rows :]
    exact = LinearRegression().fit(train.iloc[:, :COLUMNS], train["y"]).predict(held_out.iloc[:, :COLUMNS])
    # Both sides aim at this fit, so a candidate that scores below it does so by chance.
    print(f"exact least squares                    RMSE {root_mean_squared_error(held_out['y'], exact):.6f}")
    theirs, their_error = time_scikit_learn(table, options.epochs)
    print(f"SGDRegressor, squared  {theirs:7.2f} s  best RMSE {their_error:.6f}")
    # Squared loss works from sums of products; Huber shows the cost of reading every row in every epoch.
    for loss in ("squared", "huber"):
        ours, error = time_hedgerow(table, loss, options.epochs)
        print(f"hedgerow, {loss:11}  {ours:7.2f} s  best RMSE {error:.6f}  {theirs / ours:.1f} times faster")


if __name__ == "__main__":
    main()
