"""The search: screen on a sample where the table is large, try the rest in full, and choose."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.evaluation.intervals import standard_error
from hedgerow.evaluation.scored import point_figures
from hedgerow.families import FAMILIES
from hedgerow.families.budget import BUDGETS
from hedgerow.learners.interface import Floats
from hedgerow.progress import listener
from hedgerow.schemas.search_result import Member, SearchSummary, Trial, Winner
from hedgerow.search.batches import (
    Batch,
    Outcome,
    curve_table,
    finalists,
    plan,
    sample_size,
    try_batch,
    untried,
)
from hedgerow.search.candidates import Candidate, check_search
from hedgerow.search.importance import importance
from hedgerow.search.schedules import rate_probes
from hedgerow.search.selection import blend_weights, error_of, mix, rank, ranking, simplest
from hedgerow.search.study import Study
from hedgerow.search.summary import readable_cost, summarise

TryBatches = Callable[[Sequence[Batch]], Iterable[Outcome]]
_MOST_KEPT = 25
_SCORES = ("train_score", "validation_score", "validation_loss", "sample_score")
_TRIAL_TYPES = {
    **dict.fromkeys(_SCORES, "float64"),
    "schedule": "str",
    **dict.fromkeys(("rounds", "steps", "sample_steps"), "Int64"),
    "weight": "float64",
}


@dataclass(frozen=True)
class SearchResult:
    trials: pd.DataFrame
    """One row a candidate, with the fields of `Trial`."""
    curves: pd.DataFrame
    """trial, step (from 0), rate and loss: descent's on the first fold's fitted rows, boosting's held out."""
    held_out: pd.DataFrame
    """_key, _row, and the winner's output_0, output_1, ... for each row that was held out."""
    summary: SearchSummary


def try_locally(study: Study) -> TryBatches:
    done = planned = 0

    def try_batches(batches: Sequence[Batch]) -> Iterator[Outcome]:
        nonlocal done, planned
        planned += len(batches)
        pool = ThreadPoolExecutor(study.concurrency)
        try:
            for outcome in pool.map(lambda batch: try_batch(study, batch, study.threads), batches):
                listener.get().advance(done := done + 1, planned)
                yield outcome
        finally:
            pool.shutdown(cancel_futures=True)

    return try_batches


def run_search(study: Study, try_batches: TryBatches) -> SearchResult:
    check_search(study.spec, study.problem, study.following.elapsed)
    if not study.following.elapsed:
        _check_variation(study)
    try:
        return _search(study, try_batches) if study.comparison.folds else _take_only_candidate(study)
    finally:
        study.forget()


def _search(study: Study, try_batches: TryBatches) -> SearchResult:
    trials, curves, kept = _try_all(study, try_batches)
    ranked = ranking(trials.values())
    if ranked[0].status != "ok":
        raise InputError(
            f"Every one of the {len(trials):,} candidates diverged or oscillated. "
            "Try a lower learning_rate in search, or leave it out to use the defaults."
        )
    error = None
    if study.spec.select == "simplest":
        leader = next(trial for trial in ranked if trial.trial in kept)
        best = replace(study.unscored(), predicted=study.floored(kept[leader.trial].held_out))
        error = standard_error(study.metric, best, study.seed)
        chosen = simplest(ranked, error)
        if chosen.trial not in kept:
            (kept[chosen.trial],) = try_batches(plan(study, [_candidate(chosen)]))
        weights = {chosen.trial: 1.0}
    else:
        weights = _best_weights(study, [trial for trial in ranked if trial.trial in kept], kept)
    trials |= {number: trials[number].model_copy(update={"weight": w}) for number, w in weights.items()}
    winner = _winner([_member(trials[number], kept[number].rates) for number in weights])
    held_out = study.floored(mix({number: kept[number].held_out for number in weights}, weights))
    summary = summarise(study, winner, list(trials.values())).model_copy(
        update={
            "validation": point_figures(replace(study.unscored(), predicted=held_out)),
            "standard_error": error,
            "rate_probes": rate_probes(study, ranked),
            "importance": importance(study, winner, {number: kept[number].models for number in weights}),
        }
    )
    summary = summary.model_copy(update={"readable_cost": readable_cost(summary)})
    return SearchResult(_trial_table(trials.values()), curves, _held_out_table(study, held_out), summary)


def _best_weights(study: Study, ranked: Sequence[Trial], kept: dict[int, Outcome]) -> dict[int, float]:
    """A blend of the families that take part in one, unless another's candidate does as well alone."""
    pool = {t.trial: kept[t.trial].held_out for t in ranked if FAMILIES[t.family].abilities.blends}
    alone = {ranked[0].trial: 1.0}
    if not pool:
        return alone
    weights = blend_weights(pool, study.for_blending(), study.metric, BUDGETS[study.spec.effort].members)
    if ranked[0].trial in pool:
        return weights
    score = replace(study.unscored(), predicted=mix(pool, weights)).score(study.metric)
    return weights if abs(study.metric.best - score) < error_of(ranked[0]) else alone


def _try_all(
    study: Study, try_batches: TryBatches
) -> tuple[dict[int, Trial], pd.DataFrame, dict[int, Outcome]]:
    """The trials, their curves, and the outcomes that a blend may draw on, by their best trial."""
    screening: list[Batch] = []
    unscreened: list[Candidate] = []
    for family in FAMILIES:
        own = [candidate for candidate in study.candidates if candidate.family == family]
        if sample := sample_size(study, family, len(own)):
            screening += plan(study, own, sample)
        else:
            unscreened += own
    trials: dict[int, Trial] = {}
    curves: list[pd.DataFrame] = []
    kept: dict[int, Outcome] = {}

    def keep(outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            trials.update({trial.trial: trial for trial in outcome.trials})
            curves.append(outcome.curves)
            if outcome.best.status == "ok":
                kept[outcome.best.trial] = outcome
            slow = [trials[number] for number in kept if FAMILIES[trials[number].family].abilities.slow]
            if len(slow) > _MOST_KEPT:
                del kept[max(slow, key=rank).trial]

    # Those that need no sample go beside the samples, which leaves the cores to the finalists.
    in_full = plan(study, unscreened)
    outcomes = iter(try_batches([*in_full, *screening]))
    keep(islice(outcomes, len(in_full)))
    screened = list(outcomes)
    on_sample = {trial.trial: trial for outcome in screened for trial in outcome.trials}
    # As they were first listed, so that what a candidate tunes for itself is tuned on all rows.
    final = [study.candidates[trial.trial - 1] for trial in finalists(study, list(on_sample.values()))]
    numbers = [candidate.trial for candidate in final]
    curves += [outcome.curves[~outcome.curves["trial"].isin(numbers)] for outcome in screened]
    trials |= {
        n: t.model_copy(update={"status": "dropped"}) if t.status == "ok" else t for n, t in on_sample.items()
    }
    if last := plan(study, final, screened=on_sample.values()):
        keep(try_batches([batch.model_copy(update={"is_alone": len(last) == 1}) for batch in last]))
    for number, trial in on_sample.items():
        measured = {"sample_score": trial.validation_score, "sample_steps": trial.steps}
        trials[number] = trials[number].model_copy(update=measured)
    table = pd.concat(curves).sort_values(["trial", "step"], ignore_index=True)
    return dict(sorted(trials.items())), table, kept


def _take_only_candidate(study: Study) -> SearchResult:
    trial = untried(study, study.candidates[0], len(study.rows)).model_copy(update={"weight": 1.0})
    outputs = {f"output_{k}": 0.0 for k in range(len(study.problem.classes) or 1)}
    held_out = study.rows[["_key", "_row"]].head(0).assign(**outputs)
    summary = summarise(study, _winner([_member(trial, ())]), [trial])
    return SearchResult(_trial_table([trial]), curve_table(), held_out, summary)


def _check_variation(study: Study) -> None:
    usable = (study.rows[column.name] for column in study.problem.inputs if column.is_usable)
    if not any(values.nunique(dropna=False) > 1 for values in usable):
        raise InputError(
            f'Every column that could predict "{study.problem.target}" holds one value in all training rows. '
            "Add a column that varies, or more rows."
        )


def _candidate(trial: Trial) -> Candidate:
    return Candidate(trial=trial.trial, family=trial.family, settings=trial.settings)


def _member(trial: Trial, rates: tuple[float, ...]) -> Member:
    return Member(**trial.model_dump(include=set(Member.model_fields)), rates=rates)


def _winner(members: Sequence[Member]) -> Winner:
    if len(members) == 1:
        return Winner(family=members[0].family, settings=members[0].settings, members=tuple(members))
    listed = [member.model_dump(include={"family", "weight", "settings"}) for member in members]
    return Winner(family="blend", settings={"members": listed}, members=tuple(members))


def _trial_table(trials: Iterable[Trial]) -> pd.DataFrame:
    rows = [{**dict(trial), "settings": json.dumps(trial.settings)} for trial in trials]
    return pd.DataFrame(rows).astype(_TRIAL_TYPES)


def _held_out_table(study: Study, predicted: Floats) -> pd.DataFrame:
    outputs = pd.DataFrame(predicted, index=study.held_out()).add_prefix("output_").sort_index()
    names = study.rows[["_key", "_row"]].iloc[outputs.index]
    return pd.concat([part.reset_index(drop=True) for part in (names, outputs)], axis=1)
