"""Live error on tables that move with time, beside ten lines of a notebook.

    python benchmarks/moving.py --data FOLDER [--effort quick] [--rehearse SHARE]

FOLDER holds moving/*.parquet. Each model learns from the rows before a date, and predicts the rest as the
future. The notebook fits default LightGBM with the day as a number, alone or on the errors of a linear
model, whichever wins on the last fifth of the known rows. `--rehearse 0.7` pretends that the table ends at
that share of the known rows, and so reads neither the future nor the test period.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from plain_runs import run_plainly
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

import hedgerow

FUTURES = {
    "texas_houses": "2014-02-01",
    "bike_sharing": "2012-10-18",
    "chicago_rail": "2015-02-06",
    "us_births": "1987-01-01",
    "state_output": "1985-01-01",
}


def drifting_classes(seed: int, rows: int = 12_000) -> pd.DataFrame:
    """Five years in which the base rate rises, one column's effect fades and another's grows."""
    rng = np.random.default_rng(seed)
    along, values = np.sort(rng.random(rows)), rng.normal(size=(rows, 6))
    risk = -2.2 + 1.6 * along + (1.6 - 2.0 * along) * values[:, 0] + 1.8 * along * values[:, 1]
    risk += 0.6 * values[:, 2] + 0.5 * (values[:, 3] > 0.5)
    return (
        pd.DataFrame(values.round(3))
        .add_prefix("x")
        .assign(
            day=pd.Timestamp("2019-01-01") + pd.to_timedelta((along * 1826).astype(int), unit="D"),
            y=(rng.random(rows) < 1 / (1 + np.exp(-risk))).astype(int),
        )
    )


def by_hand(known: pd.DataFrame, future: pd.DataFrame, has_classes: bool) -> np.ndarray:
    def predict(fitted: pd.DataFrame, later: pd.DataFrame, is_on_line: bool) -> np.ndarray:
        both, size = pd.concat([fitted, later]), len(fitted)
        inputs = both.drop(columns="y").assign(day=(both["day"] - both["day"].min()).dt.days)
        inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes("str"), "category"))
        wide, line = pd.get_dummies(inputs).astype(float), np.zeros(len(both))
        wide = wide.fillna(wide[:size].median())
        if has_classes:
            wide = (wide - wide[:size].mean()) / wide[:size].std()
            line += is_on_line and LogisticRegression().fit(wide[:size], fitted["y"]).decision_function(wide)
            trees = lightgbm.LGBMClassifier(verbose=-1, n_jobs=1)
            trees.fit(inputs[:size], fitted["y"], init_score=line[:size] if is_on_line else None)
            return 1 / (1 + np.exp(-line[size:] - trees.predict(inputs[size:], raw_score=True)))
        line += is_on_line and Ridge().fit(wide[:size], fitted["y"]).predict(wide)
        trees = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1).fit(inputs[:size], fitted["y"] - line[:size])
        return line[size:] + trees.predict(inputs[size:])

    is_late, loss = (
        known["day"] >= known["day"].quantile(0.8),
        log_loss if has_classes else root_mean_squared_error,
    )
    errors = [
        loss(known["y"][is_late], predict(known[~is_late], known[is_late], way)) for way in (False, True)
    ]
    return predict(known, future, bool(np.argmin(errors)))


def tables(folder: Path, rehearse: float | None) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    for name, start in FUTURES.items():
        table = pd.read_parquet(folder / "moving" / f"{name}.parquet")
        known, future = table[table["day"] < start], table[table["day"] >= start]
        if rehearse:
            cut, end = known["day"].quantile([rehearse, min(1.11 * rehearse, 0.8)], interpolation="lower")
            known, future = known[known["day"] < cut], known[known["day"].between(cut, end)]
        yield name, known, future


def fitted(known: pd.DataFrame, effort: str, folder: str):
    spec = {
        "workspace": folder,
        "data": {"target": "y"},
        "split": {"time": "day"},
        "search": {"effort": effort},
    }
    began = time.process_time()
    record = run_plainly(spec, known)
    return record, hedgerow.load(folder), time.process_time() - began


def numbers(folder: Path, effort: str, rehearse: float | None) -> None:
    lines = []
    for name, known, future in tables(folder, rehearse):
        with tempfile.TemporaryDirectory() as workspace:
            record, model, seconds = fitted(known, effort, workspace)
            scores = model.predict(future.drop(columns="y"), interval=0.9)
        shown = record.test.metrics["rmse"]
        live = root_mean_squared_error(future["y"], scores["prediction"])
        hand = root_mean_squared_error(future["y"], by_hand(known, future, has_classes=False))
        line = {"table": name, "by hand": hand, "live": live, "ratio": live / hand, "shown": shown.value}
        line |= {"low": shown.low, "high": shown.high, "expected": record.test.backtest.fresh}
        lines.append(
            line
            | {"ranges hold": future["y"].between(scores["low"], scores["high"]).mean(), "CPU s": seconds}
        )
        print(f"{name}, {record.status}: {record.model.description}", flush=True)
        print(
            "  "
            + ", ".join(f"{step.name} {step.seconds:.1f} s" for step in record.steps if step.seconds > 0.3)
        )
    found = pd.DataFrame(lines).set_index("table")
    print(found.to_string(float_format="{:.4g}".format))
    mean, within = np.exp(np.log(found["ratio"]).mean()), (found["live"] <= found["high"]).sum()
    print(
        f"Live error over the notebook's: {mean:.3f} as a geometric mean, and {found['ratio'].max():.2f} at "
        f"worst. It is within the interval's upper end on {within} of {len(found)}. Ranges hold "
        f"{found['ranges hold'].mean():.1%}."
    )


def classes(effort: str, seeds: range) -> None:
    for seed in seeds:
        table = drifting_classes(seed)
        known, future = table[table["day"] < "2023-07-01"], table[table["day"] >= "2023-07-01"]
        with tempfile.TemporaryDirectory() as workspace:
            record, model, _ = fitted(known, effort, workspace)
            chances = model.predict(future.drop(columns="y"))["probability_1"]
        both = chances, by_hand(known, future, has_classes=True)
        (ours, theirs), losses = (
            [score(future["y"], one) for one in both] for score in (roc_auc_score, log_loss)
        )
        print(
            f"Two classes, seed {seed}: ROC AUC {ours:.3f} against {theirs:.3f}, so "
            f"{(1 - ours) / (1 - theirs):.3f} of its error; {losses[0] / losses[1]:.3f} of its log loss. "
            f"{record.model.description}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--rehearse", type=float)
    asked = parser.parse_args()
    numbers(asked.data, asked.effort, asked.rehearse)
    classes(asked.effort, range(100, 101) if asked.rehearse else range(3))
