"""Times a model in Python: a whole table beside LightGBM on the same trees, and one row from a dict.

The targets: the table no slower than LightGBM and at most 12 microseconds a row; one row in 1 millisecond.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from real_tables import real_tables

import hedgerow
from hedgerow.learners.boosted.model import BoostedModel
from hedgerow.learners.boosted.walk import apply_link
from hedgerow.model.file import read_model
from hedgerow.tables.scoring_input import read_for_scoring


def as_lightgbm(model: BoostedModel) -> lightgbm.Booster:
    """The same trees, which give the scores less their start."""
    outputs, columns = len(model.start), range(model.n_columns)
    head = {
        "version": ["v4"], "num_class": [outputs], "num_tree_per_iteration": [outputs], "label_index": [0],
        "max_feature_idx": [columns[-1]], "feature_names": columns, "feature_infos": ["none"] * len(columns),
    }  # fmt: skip
    parts = [head, *({"Tree": [at]} | dict(tree_lines(model, root)) for at, root in enumerate(model.roots))]
    text = ("\n".join(f"{key}={' '.join(map(str, cells))}" for key, cells in part.items()) for part in parts)
    return lightgbm.Booster(model_str="tree\n" + "\n\n".join(text) + "\n\nend of trees\n")


def tree_lines(model: BoostedModel, root: int) -> Iterator[tuple[str, list[float]]]:
    nodes = [root]
    for node in nodes:
        nodes += [model.left[node], model.right[node]] if node >= 0 else []
    splits, leaves = [node for node in nodes if node >= 0], [node for node in nodes if node < 0]
    number = {node: at for at, node in enumerate(splits)} | {node: ~at for at, node in enumerate(leaves)}
    thresholds, kinds, bounds, words = [], [], [0], []
    for split in splits:
        if isinstance(test := model.test[split], list):
            bits = sum(1 << code for code in test)
            words += [bits >> shift & 0xFFFFFFFF for shift in range(0, bits.bit_length(), 32)]
            bounds.append(len(words))
        thresholds.append(len(bounds) - 2 if isinstance(test, list) else test)
        # LightGBM's flags: 1 for a category, 2 for missing to the left, 8 for missing as NaN.
        kinds.append(8 + isinstance(test, list) + 2 * int(model.missing_left[split]))
    yield from {
        "num_leaves": [len(leaves)], "num_cat": [len(bounds) - 1], "split_feature": model.column[splits],
        "threshold": thresholds, "decision_type": kinds, "cat_boundaries": bounds, "cat_threshold": words,
        "left_child": [number[one] for one in model.left[splits]],
        "right_child": [number[one] for one in model.right[splits]],
        "leaf_value": [model.leaves[~leaf] for leaf in leaves],
    }.items()  # fmt: skip


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of processor time."""
    began = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - began[0], time.process_time() - began[1]


def median(works: list[Callable[[], object]]) -> np.ndarray:
    works[0]()
    return np.array([statistics.median(times) for times in zip(*map(seconds, works), strict=True)])


def measure(path: Path, table: pd.DataFrame) -> None:
    model, (fitted, contract) = hedgerow.load(path), read_model(path)
    values = fitted.predict(pd.concat(read_for_scoring(table, contract, fitted.sources, Path()))).values
    values = np.ascontiguousarray(values)
    boosted = [one.predictor for one in fitted.members if isinstance(one.predictor, BoostedModel)]
    peers = [as_lightgbm(one) for one in boosted]
    for ours, peer in zip(boosted, peers, strict=True):
        scores = peer.predict(values[:2_000], raw_score=True).reshape(-1, len(ours.start)) + ours.start
        np.testing.assert_allclose(apply_link(ours.link, scores), ours.predict(values[:2_000]), rtol=1e-9)

    def by_lightgbm(rows: np.ndarray) -> None:
        for peer in peers:
            peer.predict(rows)

    rows = table[:1_000].to_dict("records")
    pd.testing.assert_frame_equal(
        pd.concat(map(model.predict, rows), ignore_index=True), model.predict(table[:1_000]), check_exact=True
    )
    families = ", ".join(one.family for one in fitted.members)
    print(f"{families}: {sum(len(one.roots) for one in boosted):,} trees, {len(model.columns)} columns")
    print(f"{'microseconds a row':<34}{'clock':>9}{'CPU':>9}{'LightGBM':>10}{'its CPU':>9}{'ratio':>7}")
    for name, count, works, peers_works in (
        (
            f"{len(table):,} rows",
            len(table),
            [partial(model.predict, table)] * 3,
            [partial(by_lightgbm, values)] * 3,
        ),
        (
            "one row from a dict",
            1,
            [partial(model.predict, row) for row in rows],
            [partial(by_lightgbm, row[None]) for row in values[:1_000]],
        ),
    ):
        (wall, cpu), (their_wall, their_cpu) = (median(some) * 1e6 / count for some in (works, peers_works))
        print(
            f"{name:<34}{wall:>9.1f}{cpu:>9.1f}{their_wall:>10.1f}{their_cpu:>9.1f}{wall / their_wall:>7.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="The folder with datasets.json.")
    parser.add_argument("--table", default="adult")
    parser.add_argument("--model", type=Path, help="A model.json of that table. Default: a default run's.")
    asked = parser.parse_args()
    real = next(one for one in real_tables(asked.data) if one.name == asked.table)
    with tempfile.TemporaryDirectory() as scratch:
        data = {"target": real.target, "task": real.task, "ignore": real.ignore}
        spec, table = {"name": real.name, "workspace": f"{scratch}/runs", "data": data}, real.read()
        measure(asked.model or Path(hedgerow.run(spec, table, no_test=True).artifacts["model"]), table)


if __name__ == "__main__":
    main()
