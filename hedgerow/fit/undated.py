"""How much of a score rests on tables without a time, whose leaks nothing in the data can show."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.learners.interface import Floats
from hedgerow.model.fitted import blend, fit_member
from hedgerow.schemas.findings import UNDATED, Finding
from hedgerow.schemas.search_result import Winner
from hedgerow.search.study import Study
from hedgerow.text import listed, quoted, spell_number

_TELLING_SHARE = 0.1
"""Of the winner's lead over a constant."""


def undated_findings(
    without: Study, winner: Winner, own: float | None, tables: Sequence[str]
) -> Iterator[Finding]:
    """`without` is the search's study less these tables' features, and `own` the figure with them."""
    if own is None or not (folds := without.encoded()):
        return
    held_out, fitted = [fold.later for fold in folds], folds[0].fitted
    outputs = (
        fitted.target[:, None] == np.arange(fitted.n_classes) if fitted.n_classes else fitted.target[:, None]
    )
    usual = np.average(outputs, axis=0, weights=fitted.weight)

    def score_of(blends: Sequence[Floats]) -> float:
        with_trends = [
            fold.trend.apply(fold.later.values, one) if fold.trend else one
            for fold, one in zip(folds, blends, strict=True)
        ]
        return without.score(held_out, with_trends)

    score = constant = score_of([np.tile(usual, (len(part), 1)) for part in held_out])
    if all(fold.features for fold in folds):
        members = (
            [fit_member(one, f.fitted, without.seed, without.cores) for one in winner.members] for f in folds
        )
        score = score_of(list(map(blend, members, (part.values for part in held_out))))
    sign = 1 if without.metric.higher_is_better else -1
    if not sign * (own - score) > _TELLING_SHARE * sign * (own - constant) > 0:
        return
    it, stands = ("it", "it stands") if len(tables) == 1 else ("them", "they stand")
    message = (
        f"The score rests on {listed(map(quoted, tables))}, joined as {stands} today: without {it}, the "
        f"validation {without.metric.label} is {spell_number(score)} in place of {spell_number(own)}. "
        f"If those values changed after the rows' dates, expect the first figure, and set "
        f"data.related.{tables[0]}.time on a table that keeps their history."
    )
    yield Finding(kind=UNDATED, severity="info", message=message, evidence={"with": own, "without": score})
