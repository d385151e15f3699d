"""Permutation importance: how much worse the winner scores on held-out rows when one column is shuffled."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hedgerow.errors import InputError
from hedgerow.families import FAMILIES
from hedgerow.learners.interface import Examples, Floats, Predictor
from hedgerow.model.fitted import FittedMember, blend, fit_member
from hedgerow.model.trend import Trend
from hedgerow.schemas.search_result import Importance, Member, Winner
from hedgerow.search.study import EncodedFold, Study

_MOST_COLUMNS = 40
_FITTED_ROWS = 20_000
_FEWEST_ROWS, _MOST_ROWS = 500, 5_000
_TREE_WALKS = 40_000_000


@dataclass(frozen=True)
class _Probe:
    """Held-out rows, and the winner as fitted without them."""

    members: list[FittedMember]
    trend: Trend | None
    rows: Examples
    """With their trend still in."""
    sources: list[str]
    """The table column behind each of the rows' columns."""

    def predict(self, shuffled: str | None, seed: int) -> Floats:
        values = np.array(self.rows.values, order="C")
        columns = [at for at, source in enumerate(self.sources) if source == shuffled]
        values[:, columns] = np.random.default_rng(seed).permutation(values[:, columns])
        blended = blend(self.members, values)
        return self.trend.apply(values, blended) if self.trend else blended


def probed_folds(study: Study) -> int:
    """How many folds hold enough rows to measure on."""
    return math.ceil(_FEWEST_ROWS / len(study.folds()[0].held_out))


def importance(
    study: Study, winner: Winner, models: Mapping[int, Sequence[Predictor]]
) -> tuple[Importance, ...]:
    """`models` holds the slow members' models by trial and fold; other members are fitted on a sample."""
    trees = sum(
        slow.scoring_cost(models[m.trial][0])
        for m in winner.members
        if (slow := FAMILIES[m.family].abilities.slow)
    )
    wanted = _TREE_WALKS // (max(trees, 1) * min(study.shape.columns, _MOST_COLUMNS))
    wanted = min(max(wanted, _FEWEST_ROWS), _MOST_ROWS)
    probes: list[_Probe] = []
    for number, fold in enumerate(study.encoded()[: probed_folds(study)]):
        rows = fold.later.take(study.some_of(np.arange(len(fold.later)), wanted))
        try:
            members = [_member(study, m, fold, models[m.trial][number : number + 1]) for m in winner.members]
        except InputError:
            # Descent that is steady on all rows may not be on a sample, and the search must outlive that.
            return ()
        probes.append(_Probe(members, fold.trend, rows, [feature.source for feature in fold.features]))

    def score(shuffled: str | None) -> float:
        return study.score(
            [one.rows for one in probes], [one.predict(shuffled, study.seed) for one in probes]
        )

    usual, sources = score(None), _shortlist(probes[0])
    with ThreadPoolExecutor(study.concurrency) as pool:
        worse = [usual - s if study.metric.higher_is_better else s - usual for s in pool.map(score, sources)]
    measured = [
        Importance(column=s, value=w) for s, w in zip(sources, worse, strict=True) if math.isfinite(w)
    ]
    return tuple(sorted(measured, key=lambda one: -one.value))


def _member(study: Study, member: Member, fold: EncodedFold, kept: Sequence[Predictor]) -> FittedMember:
    if kept:
        return FittedMember(member.family, member.settings, member.weight, kept[0])
    rows = study.some_of(np.flatnonzero(fold.fitted.weight), _FITTED_ROWS)
    return fit_member(member, fold.fitted.take(rows), study.seed, threads=1)


def _shortlist(probe: _Probe) -> list[str]:
    """The columns that move the members' predictions most."""
    reliance = dict.fromkeys(probe.sources, 0.0)
    if len(reliance) > _MOST_COLUMNS:
        rows = probe.rows.take(np.arange(min(len(probe.rows), _FEWEST_ROWS)))
        output = rows.target.astype(np.int64) if rows.n_classes else np.zeros(len(rows), dtype=np.int64)
        for member in probe.members:
            moved = np.abs(member.predictor.contributions(rows.values, output)).sum(axis=0)
            for source, share in zip(probe.sources, moved / (moved.sum() or 1), strict=True):
                reliance[source] += member.weight * share
        if probe.trend:
            moved = np.abs(probe.trend.share_out(rows.values, 1, np.zeros(rows.values.shape))).sum(axis=0)
            for source, share in zip(probe.sources, moved / (moved.sum() or 1), strict=True):
                reliance[source] += share
    return sorted(reliance, key=lambda source: -reliance[source])[:_MOST_COLUMNS]
