"""Whether ordinary accidents are cured with no edit to the spec, and sound tables left alone.

    python benchmarks/accidents.py [--seeds 20]      ten invented accidents and a control
    python benchmarks/accidents.py --real FOLDER     the survey's doubts about the real tables
    python benchmarks/accidents.py --shapes FOLDER   other shapes of each accident, on the real tables
    python benchmarks/accidents.py --rows 250000 1000000   the CPU time of the survey

It calls the functions behind a run's steps, without Prefect.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from accident_shapes import SHAPES, Base, accidents_of
from accident_tables import ACCIDENTS, Accident, Settings, applicants, days_after
from plain_runs import run_plainly
from real_tables import RealTable, real_tables
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import hedgerow
from hedgerow.audit.run import run_checks, subject_of
from hedgerow.audit.survey import survey
from hedgerow.holdout.copies import find_copies
from hedgerow.holdout.keys import admit
from hedgerow.holdout.memory import empty_memory
from hedgerow.holdout.split import Admitted, Division, divide
from hedgerow.schemas.findings import DOUBTS, Finding
from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.validate import validate

# Deep enough to learn copies by heart, as the default search can.
SEARCH = {
    "families": ["boosted"],
    "folds": "holdout",
    "boosted": {"max_depth": [2, 8], "schedule": "constant"},
}
COLUMNS = ["cured", "other cures", "refused", "held", "shown", "true", "predicted", "rate"]
SHAPED_ROWS = 3_000


def spec_of(settings: Settings) -> Spec:
    return Spec.model_validate(
        {**settings, "data": {"target": "y", **settings.get("data", {})}, "search": SEARCH}
    )


def admitted(table: pd.DataFrame, spec: Spec) -> Admitted:
    typed = validate(read_source(spec.data, Path(), table.reset_index(drop=True)).frame, spec, None)
    rows, summary, _ = admit(typed, spec.data.max_quarantined, None, empty_memory())
    copies, found = find_copies(rows, typed.contract, spec.split.copies, None)
    return Admitted(rows, summary, typed.quarantine["_key"], copies, found.rule)


def divided(table: pd.DataFrame, spec: Spec) -> Division:
    return divide(admitted(table, spec), spec, None, empty_memory(), 1, "0001")


def surveyed(table: pd.DataFrame, settings: Settings) -> tuple[list[Finding], float]:
    """The survey's warnings, and its CPU seconds."""
    spec = spec_of(settings)
    typed, start = admitted(table, spec), time.process_time()
    found, _ = survey(typed.rows, typed.copies, typed.summary, spec.table, spec.audit)
    return [one for one in found if one.severity == "warning"], time.process_time() - start


def doubts(table: pd.DataFrame, settings: Settings) -> tuple[list[Finding], float]:
    """Those of the training rows under the spec's own split, and the CPU seconds of the checks."""
    spec = spec_of(settings)
    made = divided(table, spec)
    _, train = next(made.parts)
    start = time.process_time()
    subject, _ = subject_of(train, made.problem, spec.audit, spec.seed, made.audit_context)
    found = (one for result in run_checks(subject, DOUBTS).values() for one in result.findings)
    return [one for one in found if one.severity == "warning"], time.process_time() - start


def try_accident(accident: Accident) -> dict[str, Any]:
    """A whole run with only the target declared, and then its model on the fresh rows."""
    with TemporaryDirectory() as folder:
        spec = {"workspace": folder, "data": {"target": "y", "positive": 1}, "search": SEARCH | {"folds": 3}}
        record = run_plainly(spec, accident.table.reset_index(drop=True))
        kinds = {cure.kind for cure in record.cures}
        tried = {"cured": kinds >= {accident.kind} - {None}, "other cures": bool(kinds - {accident.kind})}
        if record.test is None:
            return tried | {"refused": True, "held": False}
        fresh = accident.fresh.reset_index(drop=True)
        chances = hedgerow.load(folder).predict(fresh.drop(columns="y"))["probability_1"].to_numpy()
    shown, true = record.test.metrics["roc_auc"], roc_auc_score(fresh["y"], chances)
    scores = {"shown": shown.value, "true": true, "predicted": chances.mean(), "rate": fresh["y"].mean()}
    return tried | {"refused": False, "held": shown.low <= true <= shown.high} | scores


def show_invented(seeds: int, only: list[str]) -> None:
    """Counts of seeds, and mean scores."""
    for number, make in enumerate(one for one in ACCIDENTS if not only or one.__name__ in only):
        tried = pd.DataFrame(try_accident(make(np.random.default_rng(seed))) for seed in range(seeds))
        tried = tried.reindex(columns=COLUMNS)
        if not number:
            print("| accident | " + " | ".join(tried) + " |\n" + "|---" * (tried.shape[1] + 1) + "|")
        cells = (f"{c.sum()}" if c.dtype == bool else f"{c.mean():.3f}" for _, c in tried.items())
        print(f"| {make.__name__} | " + " | ".join(cells) + " |", flush=True)


def show_real(tables: list[RealTable]) -> None:
    for table in tables:
        columns = {name: {"type": "date", "format": written} for name, written in table.dates.items()}
        data = {"target": table.target, "task": table.task, "ignore": table.ignore, "columns": columns}
        found, seconds = surveyed(table.read(), {"data": data})
        print(f"{table.name}: {seconds:.2f} s", *(f"{one.kind}: {one.message}" for one in found), sep="\n  ")


def base_of(table: RealTable, seed: int) -> Base:
    rng = np.random.default_rng(seed)
    rows = table.read().drop(columns=[*table.ignore, *table.dates])
    rows = rows.sample(min(SHAPED_ROWS, len(rows)), random_state=rng, ignore_index=True)
    return Base(rows.rename(columns={"y": "y2", table.target: "y"}), table.task, rng)


def show_shapes(tables: list[RealTable], kinds: list[str], seed: int) -> None:
    """Prints each miss. A harmless change must add nothing to the doubts that the table draws as it is."""
    outcomes = []
    for table in tables:
        base = base_of(table, seed)
        own = {one.kind for one in doubts(base.rows, {"data": {"task": table.task}})[0]}
        for kind in (kind for kind in SHAPES if not kinds or (kind or "harmless") in kinds):
            for name, accident in accidents_of(base, kind):
                found = {one.kind for one in doubts(accident.table, accident.spec)[0]}
                others = found - own - {kind}
                is_right = kind in found if kind else not others
                outcomes.append((kind or "harmless", 1, is_right, bool(others)))
                if others or not is_right:
                    print(f"{table.name}, {kind or 'harmless'}, {name}:", sorted(found), flush=True)
    print(pd.DataFrame(outcomes, columns=["kind", "tried", "right", "other doubts"]).groupby("kind").sum())


def show_scale(counts: list[int]) -> None:
    for count in counts:
        rng = np.random.default_rng(0)
        table = applicants(count, rng).assign(
            opened=days_after("2020-01-01", rng.integers(1500, size=count)),
            agent_id=rng.integers(count // 8, size=count),
            **{f"x{at}": rng.normal(size=count).round(3) for at in range(13)},
        )
        print(f"{count:,} rows: {surveyed(table, {})[1]:.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="the folder with datasets.json")
    parser.add_argument("--shapes", type=Path, metavar="FOLDER", help="the same")
    parser.add_argument("--seed", type=int, default=0, help="of the shapes")
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="accidents, or kinds of shape")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="default: all")
    options = parser.parse_args()
    folder = options.real or options.shapes
    tables = (
        [one for one in real_tables(folder) if one.name in (options.tables or [one.name])] if folder else []
    )
    with threadpool_limits(1):
        if options.real:
            show_real(tables)
        elif options.shapes:
            show_shapes(tables, options.only, options.seed)
        elif options.rows:
            show_scale(options.rows)
        else:
            show_invented(options.seeds, options.only)


if __name__ == "__main__":
    main()
