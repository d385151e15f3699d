"""One run's logged scores, measured period by period."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import Scored, row_cutoffs, scored_rows
from hedgerow.holdout.memory import positions
from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.metrics import decide
from hedgerow.monitoring import alerts
from hedgerow.monitoring.baseline import Baseline, Promise, figures_of
from hedgerow.monitoring.log import Batch
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.monitoring.watch import DISTRUST
from hedgerow.review.changes import held_out_outputs
from hedgerow.review.drift import drift_of_scores, measure_drift
from hedgerow.review.feed import MOST_ROWS, UsualRows, broken_feed, spread_over
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.monitoring import Alert, LiveFigure, Period
from hedgerow.schemas.problem import Input
from hedgerow.text import counted

_SAMPLED_CELLS = 20_000_000
_LEAST_SAMPLE = 1_000


@dataclass(frozen=True)
class RunLog:
    baseline: Baseline
    promise: Promise
    batches: Mapping[int, Batch]
    """By their number among all runs' batches."""
    entries: pd.DataFrame
    """Of those batches, in order."""
    outcomes: Outcomes | None

    def periods(self) -> Iterator[tuple[pd.Timestamp, Period]]:
        """Each with the moment by which it is sorted."""
        stretches = list(self._stretches())
        width = max(len(self.promise.problem.inputs) * len(stretches), 1)
        most = int(np.clip(_SAMPLED_CELLS // width, _LEAST_SAMPLE, MOST_ROWS))
        samples = [rows[spread_over(len(rows), most)] for _, _, rows in stretches]
        inputs = self._inputs(np.sort(np.concatenate(samples))) if samples else pd.DataFrame()
        sound: list[Mapping[str, Figure]] = []
        for (start, name, rows), sample in zip(stretches, samples, strict=True):
            period = self._with_drift(self._period(name, rows, sound), rows, inputs.loc[sample])
            sound += [] if period.alerts else [period.metrics]
            yield start, period

    def _stretches(self) -> Iterator[tuple[pd.Timestamp, str, Ints]]:
        counts = ~self.entries["repeat"].to_numpy()
        months = self.entries["as_of"].to_numpy().astype("datetime64[M]")
        dated = np.flatnonzero(counts & ~np.isnat(months))
        for month, rows in sorted(pd.Series(dated).groupby(months[dated].astype(np.int64)).indices.items()):
            start = pd.Timestamp(np.datetime64(int(str(month)), "M"))
            yield start, f"{start:%Y-%m}", dated[rows]
        undated = np.flatnonzero(counts & np.isnat(months))
        for number, batch in self.batches.items():
            if len(rows := undated[self._batch[undated] == number]):
                yield pd.Timestamp(batch.about.recorded).tz_localize(None), f"batch {number + 1}", rows

    def _period(self, name: str, rows: Ints, earlier: Sequence[Mapping[str, Figure]]) -> Period:
        promise, outputs = self.promise.at(self.entries["as_of"].iloc[rows].mean()), self._outputs[rows]
        is_scored = ~np.isnan(outputs[:, 0])
        is_fitted = is_scored & self._is_fitted[rows]
        is_immature = is_scored & ~is_fitted & self.entries["immature"].to_numpy()[rows]
        is_labelled = is_scored & ~is_fitted & ~is_immature & (self.entries["outcome"].to_numpy()[rows] >= 0)
        is_labelled &= self.outcomes is not None
        flags = len(promise.problem.classes) == 2 and is_scored.any()
        period = Period(
            period=name,
            run=promise.run,
            metric=promise.metric,
            sources=tuple(dict.fromkeys(self.batches[n].about.source for n in np.unique(self._batch[rows]))),
            rows=len(rows),
            unscored=int((~is_scored).sum()),
            fitted=int(is_fitted.sum()),
            immature=int(is_immature.sum()),
            labelled=int(is_labelled.sum()),
            flag_share=float(
                decide(outputs[is_scored], row_cutoffs(promise.cutoff, self._ruled(rows[is_scored]))).mean()
            )
            if flags
            else None,
            alerts=tuple(alerts.unscored(int((~is_scored).sum()), len(rows))),
        )
        if not period.labelled or not (scored := self._scored(rows[is_labelled])).weight.any():
            return period
        figures, balance = figures_of(scored), alerts.balance(scored, promise)
        fell = alerts.score_fell(figures, promise, earlier) if len(scored) >= alerts.LEAST_ROWS else ()
        measured = {
            "metrics": {
                metric: LiveFigure(**figure.model_dump(), promised=promise.test.get(metric, Figure()).value)
                for metric, figure in figures.items()
            },
            "actual": balance.actual,
            "expected": balance.expected,
            "of_class": balance.of_class,
            "alerts": (*period.alerts, *fell, *alerts.miscalibrated(balance, len(scored))),
        }
        return period.model_copy(update=measured)

    def _with_drift(self, period: Period, rows: Ints, sample: pd.DataFrame) -> Period:
        outputs = self._outputs[sample.index.to_numpy()]
        outputs = outputs[~np.isnan(outputs[:, 0])]
        score = drift_of_scores(*self._usual_scores, outputs) if len(outputs) else None
        drift = measure_drift(self._usual, sample, self._watched)
        breaks = [
            found
            for number, part in sample.groupby(self._batch[sample.index.to_numpy()])
            for count in [int(np.sum(self._batch[rows] == number))]
            for which in [f"the {counted(count, 'row')} from {self.batches[int(str(number))].about.source}"]
            for found in self._feed.breaks(part, which, count)
        ]
        broken = [
            Alert(kind="broken_feed", columns=finding.columns, message=finding.message)
            for finding in broken_feed(breaks, DISTRUST)
        ]
        moved = alerts.drifted([column for column in drift if column.column not in self._feed.moving], score)
        return period.model_copy(
            update={"drift": drift, "score_drift": score, "alerts": (*broken, *period.alerts, *moved)}
        )

    def _scored(self, rows: Ints) -> Scored:
        assert self.outcomes
        # Within one period, blocks of time would be too few and too alike.
        problem = self.promise.problem.model_copy(update={"time": None})
        known = self.outcomes.rows[["outcome", "weight"]].iloc[self.entries["outcome"].to_numpy()[rows]]
        columns = {problem.target: known["outcome"].array, "_group": self._groups(rows)}
        if problem.weight:
            weight = np.where(
                known["weight"].isna(), self.entries["weight"].to_numpy()[rows], known["weight"]
            )
            is_given = weight >= 0
            columns[problem.weight] = np.where(
                is_given, weight, weight[is_given].mean() if is_given.any() else 1
            )
        if problem.exposure:
            columns[problem.exposure] = self.entries["exposure"].to_numpy()[rows]
        return scored_rows(
            pd.DataFrame(columns), self._outputs[rows], problem, self.promise.cutoff, self._ruled(rows)
        )

    def _ruled(self, rows: Ints) -> Ints | None:
        return self._classes_by_rule[rows] if self.promise.has_rules else None

    @cached_property
    def _classes_by_rule(self) -> Ints:
        return np.concatenate([batch.read(["ruled"])["ruled"].to_numpy() for batch in self.batches.values()])

    def _groups(self, rows: Ints) -> Ints:
        keys = self.entries["group_key"].to_numpy()[rows]
        return np.asarray(np.where(keys == 0, -1 - rows, pd.factorize(keys)[0]))

    def _inputs(self, rows: Ints) -> pd.DataFrame:
        parts, start = [], 0
        for batch in self.batches.values():
            if len(own := rows[rows.searchsorted(start) : rows.searchsorted(start + batch.rows)]):
                parts.append(batch.inputs(own - start))
            start += batch.rows
        inputs = pd.concat(parts).set_axis(pd.Index(rows)).assign(_group=self._groups(rows))
        kinds = {
            c.name: "category"
            for c in self.promise.problem.inputs
            if c.type == "category" and c.name in inputs
        }
        return inputs.astype(kinds)

    @cached_property
    def _batch(self) -> Ints:
        return self.entries["batch"].to_numpy()

    @cached_property
    def _outputs(self) -> Floats:
        names = [f"output_{k}" for k in range(len(self.promise.problem.classes) or 1)]
        return np.concatenate([np.column_stack(batch.read(names).columns) for batch in self.batches.values()])

    @cached_property
    def _is_fitted(self) -> np.ndarray:
        return positions(self.entries["id"], self.baseline.table("fitted")["_key"]) >= 0

    @cached_property
    def _usual(self) -> pd.DataFrame:
        return self.baseline.table("usual")

    @cached_property
    def _usual_scores(self) -> tuple[Floats, Floats]:
        return held_out_outputs(self.baseline.table("own")), held_out_outputs(self.baseline.table("held_out"))

    @cached_property
    def _feed(self) -> UsualRows:
        return UsualRows(self._usual, self._watched)

    @cached_property
    def _watched(self) -> list[Input]:
        return self.promise.contract.steady(self.promise.problem.inputs)
