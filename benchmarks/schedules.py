"""What the search over schedules gains over a constant rate, in error and in steps.

    python benchmarks/schedules.py --data FOLDER [--family boosted|linear]

Each table gets one search in which only the schedule varies. Errors are those of accuracy.py, but on the
rows that the search holds out. Each cell gives the error and then the steps, over those of the constant rate.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from accuracy import run_hedgerow
from real_tables import real_tables
from scipy.stats import gmean

from hedgerow.schemas.search_result import Trial
from hedgerow.search.schedules import contests
from hedgerow.search.selection import error_of

GRIDS = {
    "boosted": {"max_depth": 5, "schedule": ["constant", "rising", "cosine"]},
    "linear": {"schedule": ["constant", "cosine", "one_cycle"]},
}


def over_constant(entrants: tuple[Trial, ...]) -> dict[str, tuple[float, float]]:
    """By schedule, and for the search's choice, which comes first among the entrants."""
    named = {"chosen": entrants[0]} | {trial.schedule: trial for trial in entrants}
    constant = named.pop("constant")
    return {
        name: (error_of(trial) / error_of(constant), trial.steps / constant.steps)
        for name, trial in sorted(named.items())
    }


def report(family: str, ratios: dict[str, dict[str, tuple[float, float]]]) -> None:
    table = pd.DataFrame(ratios).T
    table.loc["geometric mean"] = [tuple(gmean(table[name].tolist())) for name in table]
    print(f"\n| {family} | " + " | ".join(table) + " |\n" + "|---" * (1 + table.shape[1]) + "|")
    for name, *cells in table.itertuples():
        print(f"| {name} | " + " | ".join(f"{error:.3f}, {steps:.2f}" for error, steps in cells) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder with datasets.json")
    parser.add_argument("--family", choices=GRIDS, help="default: both")
    options = parser.parse_args()
    families = [options.family] if options.family else list(GRIDS)
    ratios = {family: {} for family in families}
    for table in real_tables(options.data):
        rows = run_hedgerow(table, {"families": families, **GRIDS})["trials"]
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
        trials = [Trial(**row | {"settings": json.loads(row["settings"])}) for row in rows]
        for contest in contests(trials):
            ratios[contest.winner.family][table.name] = over_constant(contest.entrants)
    for family in families:
        report(family, ratios[family])


if __name__ == "__main__":
    main()
