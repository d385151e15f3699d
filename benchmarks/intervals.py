"""How often the 95% intervals cover the truth, and how long they take.

    python benchmarks/intervals.py [--samples 500] [--rows 1000] [--only coverage|hard|speed]

The truth is each metric on 2,000,000 rows of the same simulated population. Over 500 samples, a true
coverage of 95% is measured to within about 2 points.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import softmax

from hedgerow.evaluation.assess import assess
from hedgerow.evaluation.intervals import Jackknife, with_interval
from hedgerow.evaluation.scored import Scored, point_figures, scored_rows
from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.problem import Problem


@dataclass(frozen=True)
class Population:
    n_classes: int
    group_size: float = 1
    """The mean of sizes that vary. A group shares half of the signal's variance and half of the noise's."""
    weighted: bool = False
    memory: float = 0
    """The correlation of that shared half between one row and the next in time."""
    rarity: float = 1.2
    """How far the last class's log-odds are lowered."""
    heavy_tails: bool = False

    def draw(self, rows: int, rng: np.random.Generator) -> Scored:
        width = max(self.n_classes, 1)
        group = np.cumsum(rng.random(rows) < 1 / self.group_size)

        def normal() -> np.ndarray:
            shared = rng.normal(size=(rows + 200, width))
            shared = lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], shared, axis=0)[199:]
            return (shared[group] + rng.normal(size=(rows, width))) / np.sqrt(2)

        signal, noise = normal(), normal()
        if self.n_classes:
            signal[:, -1] -= self.rarity
            labels = tuple(map(str, range(width)))
            target = pd.Categorical.from_codes((signal + 1.2 * noise).argmax(axis=1), labels)
            predicted = softmax(signal, axis=1)
        else:
            labels, predicted = (), signal
            target = signal[:, 0] + (np.expm1(noise[:, 0]) if self.heavy_tails else 0.8 * noise[:, 0])
        table = {"y": target, "w": rng.lognormal(0, 0.7, rows), "t": np.arange(rows), "_group": group}
        problem = Problem(
            task="classification" if labels else "regression",
            target="y",
            classes=labels,
            inputs=(),
            weight="w" if self.weighted else None,
            time="t" if self.memory else None,
        )
        return scored_rows(pd.DataFrame(table), predicted, problem, 0.5)


TASKS = {"two classes": Population(2), "four classes": Population(4), "regression": Population(0)}


def usual_cases(rows: int) -> Iterator[tuple[str, Population, int]]:
    for task, population in TASKS.items():
        yield f"{task}, rows", population, rows
        yield f"{task}, groups of about 10", replace(population, group_size=10), rows


def hard_cases(rows: int) -> Iterator[tuple[str, Population, int]]:
    for task in ("two classes", "regression"):
        yield f"{task}, weights", replace(TASKS[task], weighted=True), rows
        yield f"{task}, time", replace(TASKS[task], memory=0.9), rows
        yield f"{task}, few rows", TASKS[task], 100
        yield f"{task}, about 15 groups", replace(TASKS[task], group_size=20), 300
    yield "two classes, 3% positive", Population(2, rarity=4.2), rows
    yield "four classes, one of 1%", Population(4, rarity=3.5), rows
    yield "regression, log-normal errors", Population(0, heavy_tails=True), rows


def print_coverage(title: str, population: Population, rows: int, samples: int) -> list[float]:
    rng = np.random.default_rng(0)
    truth = point_figures(population.draw(2_000_000, rng))
    covered: dict[str, list[bool]] = {name: [] for name in truth}
    for seed in range(samples):
        scored = population.draw(rows, rng)
        jackknife = Jackknife(scored, seed)
        for name, point in point_figures(scored).items():
            figure = point if point.value is None else with_interval(METRICS[name], point.value, jackknife)
            if figure.low is not None:
                covered[name].append(figure.low <= truth[name].value <= figure.high)
    shares = {name: 100 * float(np.mean(hits)) for name, hits in covered.items() if hits}
    print(f"{title} ({rows:,} rows)")
    for name, share in shares.items():
        given = "" if len(covered[name]) == samples else f"  of the {len(covered[name])} with an interval"
        print(f"  {name:18} {share:5.1f}%{given}{'' if 92 <= round(share, 6) <= 98 else '  outside'}")
    return list(shares.values())


def print_speed() -> None:
    cases = [(title, population, 1_000_000) for title, population, _ in usual_cases(0)]
    cases += [
        ("two classes, rows", Population(2), 2_000_000),
        ("100 classes, rows", Population(100), 200_000),
    ]
    print("Seconds for every metric with its interval and baseline, and the report's aggregates")
    for title, population, rows in cases:
        scored = population.draw(rows, np.random.default_rng(0))
        classes = [str(position) for position in range(population.n_classes)]
        wall, cpu = time.perf_counter(), time.process_time()
        assess(scored, scored.predicted.mean(axis=0), classes, seed=0)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"  {title:34} {rows:>9,} scored rows  {wall:5.1f} wall  {cpu:5.1f} CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--rows", type=int, default=1_000)
    parser.add_argument("--only", choices=["coverage", "hard", "speed"])
    options = parser.parse_args()
    for part, cases in (("coverage", usual_cases), ("hard", hard_cases)):
        if options.only in (None, part):
            shares = [s for case in cases(options.rows) for s in print_coverage(*case, options.samples)]
            within = sum(92 <= round(share, 6) <= 98 for share in shares)
            print(
                f"{part}: {min(shares):.1f} to {max(shares):.1f}%; {within} of {len(shares)} in 92 to 98%\n"
            )
    if options.only in (None, "speed"):
        print_speed()


if __name__ == "__main__":
    main()
