"""The winner's settings on rows past the validation period: the backtest, and the last fit.

Both come after the look, and choose nothing.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.evaluation.periods import periods_of
from hedgerow.evaluation.scored import figure_of, scored_rows
from hedgerow.fit.gone_wrong import broken_outcomes, departure
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.output import with_output_stage
from hedgerow.fit.refit import refit
from hedgerow.holdout.periods import known_before
from hedgerow.learners.interface import UNSEEN, Floats, Ints
from hedgerow.learners.losses import DEVIANCES
from hedgerow.model.examples import exposures, targets
from hedgerow.model.features import encode, time_as_number
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import LEAST_CHANCE
from hedgerow.schemas.contract import ROW_ORDER
from hedgerow.schemas.fields import spell_time
from hedgerow.schemas.following import Backtest, BacktestPeriod
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import USUAL_PERIODS, DecisionSpec
from hedgerow.search.study import Study, joined
from hedgerow.text import counted

_COMPARED_ROWS, _LEVELLINGS = 20_000, 10
_MOST_LOST = 0.05


@dataclass(frozen=True)
class Onward:
    study: Study
    search: SearchSummary
    tested: FittedModel
    test: pd.DataFrame
    unused: pd.DataFrame | None
    """The rows in the gaps between the parts."""

    @cached_property
    def usable(self) -> pd.DataFrame:
        """Every row, less those whose outcome the winner's settings cannot learn, such as a new class."""
        later = [self._learnable(rows) for rows in (self.unused, self.test) if rows is not None]
        # Each part numbers its groups from 0.
        parts = enumerate([self.study.rows, *later])
        return joined(*(rows.assign(_group=3 * rows["_group"] + number) for number, rows in parts))

    def backtest(self, most: int) -> tuple[Backtest, HeldOut]:
        """With each test row's prediction by the model that was retrained for it, before the output stage."""
        time, usable = self.tested.problem.time, self.usable
        assert time
        periods = periods_of(self.test[time], most)

        def retrained(period: Ints) -> tuple[pd.Series, Floats]:
            rows = self.test.iloc[period]
            known = usable[known_before(usable, self.tested.problem.timing, rows[time].min())]
            if len(known) > len(self.study.rows):
                with suppress(InputError):  # It diverged, as the last fit then will, and say.
                    model, _ = refit(self.study, self.search.winner, known, alone=True)
                    return known[time], unstaged(model, rows)
            return self.study.rows[time], unstaged(self.tested, rows)

        with ThreadPoolExecutor(self.study.concurrency) as pool:
            known, predicted = zip(*pool.map(retrained, periods[::-1]), strict=True)
        outputs = np.concatenate(predicted)[np.argsort(np.concatenate(periods[::-1]))]
        fresh = self._held_out(outputs)
        return self._account(periods, known[::-1], fresh), fresh

    def last_fit(
        self, searched: HeldOut, fresh: HeldOut | None, decision: DecisionSpec, ruled: pd.Series | None
    ) -> tuple[FittedModel, FitSummary]:
        """Its output stage is learned again, from predictions for rows that lay ahead of their models.

        Calibration and the cut-off take a fresh model's, since it is one. Ranges must last while it ages.
        `ruled` is the class that a policy rule gives each row, or -1, by `_row`.
        """
        model, summary = refit(self.study, self.search.winner, self.usable)
        frozen = self._held_out(unstaged(self.tested, self.test))
        recent = fresh or frozen
        recent = recent.take(np.flatnonzero(recent.rows["_row"].isin(self.usable["_row"])))
        recent = _at_its_level(model, recent) if model.problem.time else recent
        ranking = [one.column for one in self.search.importance]
        classes, errors = None, searched.then(frozen, model.problem)
        if ruled is not None:
            model = replace(model, output=model.output.model_copy(update={"rules": self.tested.output.rules}))
            recent, classes = recent.under(ruled), ruled[self.usable["_row"]].to_numpy().astype(np.int64)
        model = with_output_stage(
            model, self.usable, recent, decision, ranking, self.study.seed, classes, errors
        )
        cutoff = model.cutoff if model.problem.positive is not None else None
        return model, summary.model_copy(update={"digest": model.digest, "cutoff": cutoff})

    def fault(self, model: FittedModel) -> str | None:
        """Why the last fit should not be used unseen, if there is a reason."""
        problem = model.problem
        lost = len(self.test) - int(self.test["_row"].isin(self.usable["_row"]).sum())
        if not problem.classes and lost > _MOST_LOST * len(self.test):
            return (
                f'its settings cannot learn "{problem.target}" in {counted(lost, "row")}, where it is so low'
            )
        if problem.time and (broken := broken_outcomes(self.usable, problem, len(self.test))):
            return broken
        rows = self.test.iloc[self.study.some_of(np.arange(len(self.test)), _COMPARED_ROWS)]
        return departure(model.score(rows), self.tested.score(rows), self.study.rows, problem)

    def _learnable(self, rows: pd.DataFrame) -> pd.DataFrame:
        target = targets(rows, self.tested.problem)
        if self.tested.problem.classes:
            return rows.iloc[np.flatnonzero(target != UNSEEN)]
        losses = [
            DEVIANCES[name]
            for one in self.search.winner.members
            if (name := one.settings.get("loss")) in DEVIANCES
        ]
        if any(not loss.allows(0) for loss in losses):
            return rows[target > 0]
        links = [one.settings.get("link") for one in self.search.winner.members]
        return rows[target >= 0] if losses or "log" in (*links, self.study.following.scale) else rows

    def _held_out(self, outputs: Floats) -> HeldOut:
        return HeldOut(self.test, scored_rows(self.test, outputs, self.tested.problem, self.tested.cutoff))

    def _account(self, periods: list[Ints], known: tuple[pd.Series, ...], fresh: HeldOut) -> Backtest:
        metric, times = self.study.metric, self.test[str(self.tested.problem.time)]
        retrained = fresh.through(self.tested.output).scored
        frozen = replace(retrained, predicted=self.tested.score(self.test))
        ages = time_as_number(times) - time_as_number(self.study.rows[str(times.name)]).max()
        found = [
            BacktestPeriod(
                period=" to ".join(dict.fromkeys(map(spell_time, times.iloc[rows].agg(["min", "max"])))),
                fitted_through=spell_time(fitted.max()),
                rows=len(rows),
                age=ages[rows].mean(),
                retrained=figure_of(metric, retrained.take(rows).score(metric)).value,
                frozen=figure_of(metric, frozen.take(rows).score(metric)).value,
            )
            for rows, fitted in zip(periods, known, strict=True)
        ]
        # A line through the first period, where the two models are of one age.
        pairs = [
            (p.age - found[0].age, p.frozen - p.retrained)
            for p in found
            if p.frozen is not None and p.retrained is not None
        ]
        ageing = sum(age * gap for age, gap in pairs) / (sum(age**2 for age, _ in pairs) or 1)
        steps = np.diff(np.unique(ages))
        return Backtest(
            metric=metric.name,
            periods=tuple(found),
            length=(np.ptp(ages) + (np.median(steps) if len(steps) else ages[0])) / len(found),
            unit="day" if times.dtype.kind == "M" else "row" if times.name == ROW_ORDER else "period",
            fresh=figure_of(metric, retrained.score(metric)).value,
            ageing=ageing if (ageing < 0) == metric.higher_is_better else 0.0,
        )


def _at_its_level(model: FittedModel, forward: HeldOut) -> HeldOut:
    """The last fit has learned each period's level, so its output stage must not correct for that again."""
    own, predicted = unstaged(model, forward.rows), forward.scored.predicted.copy()
    for period in periods_of(forward.rows[str(model.problem.time)], USUAL_PERIODS):
        level = own[period].mean(axis=0)
        if model.problem.classes:
            for _ in range(_LEVELLINGS):
                scaled = (
                    predicted[period]
                    * (level + LEAST_CHANCE)
                    / (predicted[period].mean(axis=0) + LEAST_CHANCE)
                )
                predicted[period] = scaled / scaled.sum(axis=1, keepdims=True)
        elif model.output.never_negative and predicted[period].any():
            predicted[period] *= level / predicted[period].mean()
        else:
            predicted[period] += level - predicted[period].mean()
    return replace(forward, scored=replace(forward.scored, predicted=predicted))


def unstaged(model: FittedModel, rows: pd.DataFrame) -> Floats:
    outputs, exposure = model.before_output(encode(rows, model.features)), exposures(rows, model.problem)
    outputs = outputs if exposure is None else outputs * exposure[:, None]
    return np.maximum(outputs, 0.0) if model.output.never_negative else outputs
