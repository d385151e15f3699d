"""One run's logged scores, and what some of them show against that run's baseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hedgerow.evaluation.scored import Scored, held_out_outputs, row_cutoffs, scored_rows
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.metrics import decide
from hedgerow.monitoring import alerts, estimate
from hedgerow.monitoring.baseline import Baseline, Promise
from hedgerow.monitoring.log import Batch
from hedgerow.monitoring.matching import are_among, are_later_outcomes
from hedgerow.monitoring.memo import Memo, key_of
from hedgerow.monitoring.outcomes import Outcomes
from hedgerow.monitoring.watch import DISTRUST
from hedgerow.review.batch import UsualBatch
from hedgerow.review.drift import drift_of_scores, effect_on_scores, measure_drift, settled
from hedgerow.review.feed import MOST_ROWS, UsualRows, broken_feed, spread_over
from hedgerow.schemas.base import Record
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.monitoring import Alert
from hedgerow.schemas.review import ColumnDrift
from hedgerow.text import counted

_SAMPLED_CELLS, _PERIODS_AT_ONCE = 20_000_000, 12
_LEAST_SAMPLE = 1_000


class Inputs(Record):
    """What a period's inputs show, whatever their outcomes."""

    faults: tuple[Alert, ...]
    drift: tuple[ColumnDrift, ...]
    score_drift: ColumnDrift | None
    drifted: tuple[Alert, ...]


class _Estimates(Record):
    figures: dict[str, float]


@dataclass(frozen=True)
class RunLog:
    """Its methods take `rows` as rising positions in `entries`."""

    baseline: Baseline
    promise: Promise
    batches: Mapping[int, Batch]
    """By their number among all runs' batches."""
    entries: pd.DataFrame
    """Of those batches, in order."""
    outcomes: Outcomes | None
    memo: Memo

    @cached_property
    def stretches(self) -> dict[str, tuple[pd.Timestamp, Ints]]:
        """By the period's name: the moment by which it is sorted, and its rows."""
        found, counts = {}, ~self.entries["repeat"].to_numpy()
        moments = self.entries["as_of"].to_numpy()
        dated = np.flatnonzero(counts & ~np.isnat(moments))
        for month, rows in _by_month(moments[dated]):
            found[f"{month:%Y-%m}"] = month, dated[rows]
        undated = np.flatnonzero(counts & np.isnat(moments))
        for number, batch in self.batches.items():
            if len(rows := undated[self._batch[undated] == number]):
                found[f"batch {number + 1}"] = pd.Timestamp(batch.about.recorded).tz_localize(None), rows
        return found

    @cached_property
    def states(self) -> dict[str, Flags]:
        """A row is in at most one, and in none while it waits for its outcome."""
        unscored = np.isnan(self._outputs[:, 0])
        fitted = ~unscored & self._known_to_the_run()
        immature = ~unscored & ~fitted & self.entries["immature"].to_numpy()
        is_known = (self.entries["outcome"].to_numpy() >= 0) & (self.outcomes is not None)
        labelled = is_known & ~(unscored | fitted | immature)
        return {"unscored": unscored, "fitted": fitted, "immature": immature, "labelled": labelled}

    def sources(self, rows: Ints) -> list[str]:
        return [self.batches[number].about.source for number in self._numbers(rows)]

    def decisions(self, rows: Ints) -> Ints:
        return decide(self._outputs[rows], row_cutoffs(self.promise.cutoff, self._ruled(rows)))

    def scored(self, rows: Ints) -> Scored:
        """Of labelled rows. Two classes carry their decisions, since another run may cut off elsewhere."""
        assert self.outcomes
        # Within one period, blocks of time would be too few and too alike.
        problem = self.promise.problem.model_copy(update={"time": None})
        known = self.outcomes.rows[["outcome", "weight"]].iloc[self.entries["outcome"].to_numpy()[rows]]
        columns = {problem.target: known["outcome"].array, "_group": self._groups(rows)}
        if problem.weight:
            logged = self.entries["weight"].to_numpy()[rows]
            columns[problem.weight] = _filled(np.where(known["weight"].isna(), logged, known["weight"]))
        if problem.exposure:
            columns[problem.exposure] = self.entries["exposure"].to_numpy()[rows]
        scored = scored_rows(pd.DataFrame(columns), self._outputs[rows], problem, self.promise.cutoff)
        return replace(scored, ruled=self.decisions(rows)) if len(problem.classes) == 2 else scored

    def covered(self, rows: Ints, target: Floats) -> Floats:
        """For each row that has a range, 1 if it held the outcome, and then the share that it promised."""
        low, high, _ = self._ranges[:, rows]
        levels = pd.Series({number: batch.about.level for number, batch in self.batches.items()}, dtype=float)
        found = np.array([(low <= target) & (target <= high), levels[self._batch[rows]].to_numpy()])
        return found[:, ~np.isnan(low)]

    def estimated(self, rows: Ints) -> dict[str, float]:
        rows = rows[~self.states["unscored"][rows] & ~self.states["fitted"][rows]]
        key = key_of("estimated", self._key(rows))
        return self.memo.recall(key, _Estimates, lambda: _Estimates(figures=self._estimates(rows))).figures

    def _estimates(self, rows: Ints) -> dict[str, float]:
        promise = self.promise
        rows = rows[spread_over(len(rows))]
        outputs, weight = self._outputs[rows], _filled(self.entries["weight"].to_numpy()[rows])
        if not weight.any():
            return {}
        if promise.problem.classes:
            chances = promise.calibration.apply(outputs) if promise.calibration else outputs
            return estimate.of_classes(outputs, chances, weight, promise.cutoff, self._ruled(rows))
        if promise.errors is None or np.isnan(sizes := self._ranges[2, rows]).any():
            return {}
        return promise.errors.estimates(outputs[:, 0], sizes, weight)

    def key_of_outcomes(self, rows: Ints) -> str:
        """Of all that `scored` and `covered` read."""
        assert self.outcomes
        return key_of(self._key(rows), self.outcomes.key(self.entries["outcome"].to_numpy()[rows]))

    @cached_property
    def inputs(self) -> dict[str, Inputs]:
        """By period."""
        keys = {name: self._key(rows) for name, (_, rows) in self.stretches.items()}
        found = {name: known for name, key in keys.items() if (known := self.memo.find(key, Inputs))}
        new = [name for name in keys if name not in found]
        for start in range(0, len(new), _PERIODS_AT_ONCE):
            for name, sample in self._samples(new[start : start + _PERIODS_AT_ONCE]).items():
                found[name] = self.memo.add(keys[name], self._examined(self.stretches[name][1], sample))
        return found

    def _key(self, rows: Ints) -> str:
        """A batch's file never changes, and nor does a run's baseline."""
        numbers = self._numbers(rows).astype(self._batch.dtype)
        batches = [self.batches[number] for number in numbers]
        named = [(batch.path.name, batch.about, batch.fault) for batch in batches]
        leaps = np.flatnonzero(np.diff(rows, prepend=-2) != 1)  # Most rows follow on from the one before.
        places = len(rows), leaps, rows[leaps]
        return key_of(self.promise.run, named, self._batch.searchsorted(numbers), *places)

    def _numbers(self, rows: Ints) -> Ints:
        """Of the batches that hold them."""
        ends = np.cumsum([batch.rows for batch in self.batches.values()])
        return np.array(list(self.batches))[np.diff(rows.searchsorted(ends), prepend=0) > 0]

    def _faults(self, rows: Ints, sample: pd.DataFrame) -> list[Alert]:
        """What its batches were forced past, or else what their inputs show."""
        found = list[Finding]()
        for number, part in sample.groupby(self._batch[sample.index.to_numpy()]):
            batch, count = self.batches[int(str(number))], int(np.sum(self._batch[rows] == number))
            which = f"the {counted(count, 'row')} from {batch.about.source}"
            found += (
                [batch.fault] if batch.fault else broken_feed(self._feed.breaks(part, which, count), DISTRUST)
            )
        return [Alert(kind="broken_feed", columns=one.columns, message=one.message) for one in found]

    def _examined(self, rows: Ints, sample: pd.DataFrame) -> Inputs:
        usual, inputs = self._usual, self.promise.problem.inputs
        outputs = self._outputs[sample.index.to_numpy()]
        outputs = outputs[~np.isnan(outputs[:, 0])]
        own, held_out = self._usual_scores
        score = drift_of_scores(own, held_out, outputs) if len(outputs) else None
        by_name = {column.name: column for column in inputs}
        measured = [
            one.model_copy(update={"effect": effect_on_scores(by_name[name], usual[name], sample[name], own)})
            for one in measure_drift(usual, sample, inputs)
            for name in [one.column]
        ]
        steady = self._settled
        news = [one for one in measured if one.column in steady - self._moving]
        # Scores that follow the calendar do what they were fitted to do.
        is_due = (
            any(one.drifted or by_name[one.column].type == "date" for one in measured if one not in news)
            or (self.promise.problem.time or "") in sample
        )
        return Inputs(
            faults=tuple(self._faults(rows, sample)),
            drift=tuple(one for one in measured if one.column in steady),
            score_drift=score,
            drifted=tuple(alerts.drifted(news, None if is_due else score)),
        )

    def _known_to_the_run(self) -> Flags:
        """Without a date, a known id is a later row only if its batch was handed outcomes that are news."""
        had = self.baseline.table("fitted").rename(columns={"_key": "id"})
        is_known = are_among(self.entries, had if "as_of" in had else had.assign(as_of=None))
        if self.outcomes is None or self.outcomes.is_source:
            return is_known
        is_undated = self.entries["as_of"].isna().to_numpy() | ("as_of" not in had)
        doubtful, places = np.flatnonzero(is_known & is_undated), self.entries["outcome"].to_numpy()
        for number in np.unique(self._batch[doubtful]):
            rows = doubtful[self._batch[doubtful] == number]
            given = self.outcomes.rows.iloc[places[rows][places[rows] >= 0]]
            is_known[rows] = not are_later_outcomes(given, self._usual, self.promise.problem)
        return is_known

    def _ruled(self, rows: Ints) -> Ints | None:
        return self._classes_by_rule[rows] if self.promise.has_rules else None

    def _groups(self, rows: Ints) -> Ints:
        """The same in every run's log."""
        keys = self.entries["group_key"].to_numpy()[rows]
        return np.asarray(np.where(keys == 0, self.entries.index.to_numpy()[rows], keys.view(np.int64)))

    def _logged(self, name: str) -> Floats:
        return np.concatenate([batch.column(name, np.nan) for batch in self.batches.values()])

    def _samples(self, periods: Sequence[str]) -> dict[str, pd.DataFrame]:
        """The inputs of some rows of each period, read in one pass."""
        width = max(len(self.promise.problem.inputs), 1) * _PERIODS_AT_ONCE
        most = int(np.clip(_SAMPLED_CELLS // width, _LEAST_SAMPLE, MOST_ROWS))
        whole = {name: self.stretches[name][1] for name in periods}
        samples = {name: rows[spread_over(len(rows), most)] for name, rows in whole.items()}
        rows, parts, start = np.sort(np.concatenate(list(samples.values()))), [], 0
        for batch in self.batches.values():
            if len(own := rows[rows.searchsorted(start) : rows.searchsorted(start + batch.rows)]):
                parts.append(batch.inputs(own - start))
            start += batch.rows
        inputs = pd.concat(parts).set_axis(pd.Index(rows)).assign(_group=self._groups(rows))
        named = [one.name for one in self.promise.problem.inputs if one.type == "category"]
        inputs = inputs.astype({name: "category" for name in named if name in inputs})
        return {name: inputs.loc[sample] for name, sample in samples.items()}

    @cached_property
    def _classes_by_rule(self) -> Ints:
        return self._logged("ruled").astype(np.int64)

    @cached_property
    def _ranges(self) -> Floats:
        return np.array([self._logged(name) for name in ("low", "high", "range_size")])

    @cached_property
    def _batch(self) -> Ints:
        return self.entries["batch"].to_numpy()

    @cached_property
    def _outputs(self) -> Floats:
        names = [f"output_{k}" for k in range(len(self.promise.problem.classes) or 1)]
        return np.concatenate([np.column_stack(batch.read(names).columns) for batch in self.batches.values()])

    @cached_property
    def _usual(self) -> pd.DataFrame:
        return self.baseline.table("usual")

    @cached_property
    def _usual_scores(self) -> tuple[Floats, Floats]:
        return held_out_outputs(self.baseline.table("own")), held_out_outputs(self.baseline.table("held_out"))

    @cached_property
    def _feed(self) -> UsualBatch:
        return UsualBatch(self._usual, self.promise.problem.inputs, self.promise.contract)

    @cached_property
    def _settled(self) -> set[str]:
        return {one.name for one in settled(self.promise.problem.inputs, self._usual, self.promise.contract)}

    @cached_property
    def _moving(self) -> set[str]:
        return set(UsualRows(self._usual, self.promise.problem.inputs).moving)


def _by_month(moments: NDArray[np.datetime64]) -> Iterator[tuple[pd.Timestamp, Ints]]:
    """Each month's start and positions. The calendar is asked only where the day changes."""
    days = moments.astype("datetime64[D]").view(np.int64)
    changes = np.flatnonzero(np.diff(days, prepend=days[:1] - 1))
    months, codes = np.unique(moments[changes].astype("datetime64[M]"), return_inverse=True)
    codes = np.repeat(codes.astype(np.min_scalar_type(len(months))), np.diff(changes, append=len(days)))
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, codes[order].searchsorted(np.arange(1, len(months), dtype=codes.dtype)))
    return zip(map(pd.Timestamp, months), parts, strict=False)


def _filled(weight: Floats) -> Floats:
    is_given = weight >= 0
    return np.where(is_given, weight, weight[is_given].mean() if is_given.any() else 1)
