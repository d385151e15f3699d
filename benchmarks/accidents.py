"""Whether the audit names ordinary accidents, stays quiet without them, and gives cures that work.

    python benchmarks/accidents.py [--seeds 20]      ten invented accidents and a control
    python benchmarks/accidents.py --real FOLDER     every doubt about the real tables
    python benchmarks/accidents.py --shapes FOLDER   other shapes of each accident, on the real tables
    python benchmarks/accidents.py --rows 250000 1000000   the CPU time of the doubts

It calls the functions behind a run's steps, without Prefect.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from accident_shapes import SHAPES, Base, accidents_of
from accident_tables import ACCIDENTS, Accident, Settings, applicants, days_after
from real_tables import RealTable, real_tables
from threadpoolctl import threadpool_limits

from hedgerow.audit.columns import find_unusable
from hedgerow.audit.run import run_checks, subject_of
from hedgerow.evaluation.assess import assess
from hedgerow.evaluation.scored import constant_prediction, scored_rows
from hedgerow.fit.refit import refit
from hedgerow.holdout.copies import find_copies
from hedgerow.holdout.keys import admit
from hedgerow.holdout.memory import empty_memory
from hedgerow.holdout.split import Admitted, Division, divide
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.findings import DOUBTS, Finding
from hedgerow.schemas.spec import Spec
from hedgerow.search.run import run_search, try_locally
from hedgerow.search.study import Study
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.validate import validate

# Deep enough to learn copies by heart, as the default search can.
SEARCH = {
    "families": ["boosted"],
    "folds": "holdout",
    "boosted": {"max_depth": [2, 8], "schedule": "constant"},
}
SHAPED_ROWS = 3_000


def spec_of(settings: Settings) -> Spec:
    return Spec.model_validate(
        {**settings, "data": {"target": "y", **settings.get("data", {})}, "search": SEARCH}
    )


def divided(table: pd.DataFrame, spec: Spec) -> Division:
    typed = validate(read_source(spec.data, Path(), table.reset_index(drop=True)).frame, spec, None)
    rows, summary, _ = admit(typed, spec.data.max_quarantined, None, empty_memory())
    copies, found = find_copies(rows, typed.contract, spec.split.copies, None)
    admitted = Admitted(rows, summary, typed.quarantine["_key"], copies, found.rule)
    return divide(admitted, spec, None, empty_memory(), 1, "0001")


def raised(train: pd.DataFrame, made: Division, spec: Spec) -> list[Finding]:
    subject, _ = subject_of(train, made.problem, spec.audit, spec.seed, made.audit_context)
    results = run_checks(subject, DOUBTS).values()
    return [one for result in results for one in result.findings if one.severity == "warning"]


def doubts(table: pd.DataFrame, settings: Settings) -> tuple[list[Finding], float]:
    """And the CPU seconds of the checks."""
    spec = spec_of(settings)
    made = divided(table, spec)
    _, train = next(made.parts)
    start = time.process_time()
    return raised(train, made, spec), time.process_time() - start


def after_the_cure(accident: Accident) -> dict[str, Any]:
    """The test ROC AUC, that of the fresh rows, and whether the test's interval holds it."""
    spec = spec_of(accident.cure)
    made = divided(accident.table if accident.original is None else accident.original, spec)
    train, validation, test = dict(made.parts).values()
    problem = made.problem.without(tuple(n for f in find_unusable(train, made.problem) for n in f.columns))
    study = Study(train, validation, problem, spec.search, (), 0.5, 0)
    model, _ = refit(study, run_search(study, try_locally(study)).summary.winner)
    scored = scored_rows(test, model.score(test), problem, 0.5)
    shown = assess(scored, constant_prediction(train, problem), problem.classes, 0).metrics["roc_auc"]
    later = validate(read_source(spec.data, Path(), accident.fresh).frame, spec, made.state.contract).rows
    actual = pd.Index(problem.classes).get_indexer(later["y"].astype("str")).astype(float)
    true = METRICS["roc_auc"](actual, model.score(later), np.ones(len(later)))
    assert shown.low is not None and shown.high is not None
    is_quiet = not raised(train, made, spec)
    return {
        "quiet when cured": is_quiet,
        "shown": shown.value,
        "true": true,
        "held": shown.low <= true <= shown.high,
    }


def try_accident(accident: Accident) -> dict[str, Any]:
    kinds = {one.kind for one in doubts(accident.table, {})[0]}
    is_right = accident.kind in kinds if accident.kind else not kinds
    return {"right": is_right, "other doubts": bool(kinds - {accident.kind}), **after_the_cure(accident)}


def show_invented(seeds: int, only: list[str]) -> None:
    """Counts of seeds, and mean scores."""
    for number, make in enumerate(one for one in ACCIDENTS if not only or one.__name__ in only):
        tried = pd.DataFrame(try_accident(make(np.random.default_rng(seed))) for seed in range(seeds))
        if not number:
            print("| accident | " + " | ".join(tried) + " |\n" + "|---" * (tried.shape[1] + 1) + "|")
        cells = (f"{c.sum()}" if c.dtype == bool else f"{c.mean():.3f}" for _, c in tried.items())
        print(f"| {make.__name__} | " + " | ".join(cells) + " |", flush=True)


def show_real(tables: list[RealTable]) -> None:
    for table in tables:
        columns = {name: {"type": "date", "format": written} for name, written in table.dates.items()}
        data = {"target": table.target, "task": table.task, "ignore": table.ignore, "columns": columns}
        found, seconds = doubts(table.read(), {"data": data})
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
        print(f"{count:,} rows: {doubts(table, {})[1]:.1f} s", flush=True)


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
