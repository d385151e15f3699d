"""The winner's settings, fitted again on more rows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from hedgerow.errors import InputError
from hedgerow.families import FAMILIES
from hedgerow.fit.readable import narrowed, with_short_numbers
from hedgerow.learners.interface import Floats
from hedgerow.model.explain_time import describe_following
from hedgerow.model.fitted import FittedModel, fit_member
from hedgerow.model.output_stage import OutputStage
from hedgerow.schemas.search_result import FitSummary, Winner
from hedgerow.search.study import Study
from hedgerow.text import counted, listed, sentences

_ROWS, _STEPS = 100, 40
_ROUNDING = 1e-9


def refit(
    study: Study, winner: Winner, rows: pd.DataFrame | None = None, alone: bool = False
) -> tuple[FittedModel, FitSummary]:
    """By default on the train and validation rows. `alone` keeps to one thread, to run beside other fits."""
    rows = study.rows if rows is None else rows
    features, examples, trend = study.to_fit(rows)
    slow = sum(FAMILIES[member.family].abilities.slow is not None for member in winner.members)
    at_once = 1 if alone else min(study.concurrency, max(1, slow))
    threads = 1 if alone else max(1, study.cores // at_once)
    with ThreadPoolExecutor(at_once) as pool:
        members = tuple(pool.map(lambda one: fit_member(one, examples, study.seed, threads), winner.members))
    never_negative = study.is_never_negative and bool(rows[study.problem.target].min() >= 0)
    output = OutputStage(cutoff=study.cutoff, never_negative=never_negative)
    model = with_short_numbers(FittedModel(study.problem, features, output, members, trend), examples.values)
    check_monotone(model, examples.values, study.seed)
    model = narrowed(model)
    return model, FitSummary(
        digest=model.digest,
        description=sentences(_describe(model), describe_following(model, study.following)),
        rows=len(examples),
        dropped=len(rows) - len(examples),
        findings=tuple(found for one in members for found in FAMILIES[one.family].findings(one.predictor)),
    )


def _describe(model: FittedModel) -> str:
    columns = counted(len(model.sources), "column")
    if member := model.lone:
        family = FAMILIES[member.family]
        return family.describe(member.predictor, family.settings_type(**member.settings), columns)
    counts = Counter(FAMILIES[member.family].noun for member in model.members)
    return (
        f"A weighted blend of {listed(counted(count, noun) for noun, count in counts.items())}, on {columns}."
    )


def check_monotone(model: FittedModel, values: Floats, seed: int) -> None:
    """Moves each such column through its range in some fitted rows. If each member obeys, so does a blend."""
    rows = values[np.random.default_rng(seed).permutation(len(values))[:_ROWS]]
    for place, feature in enumerate(model.features):
        if not feature.monotone or not len(known := values[~np.isnan(values[:, place]), place]):
            continue
        along = np.unique(np.quantile(known, np.linspace(0, 1, _STEPS)))
        moved = np.repeat(rows, len(along), axis=0)
        moved[:, place] = np.tile(along, len(rows))
        for member in model.members:
            predicted = member.predictor.predict(moved)[:, -1].reshape(len(rows), len(along))
            if (feature.monotone * np.diff(predicted) < -_ROUNDING * np.abs(predicted).max()).any():
                raise InputError(
                    f"The fitted {FAMILIES[member.family].noun} breaks the monotone rule on "
                    f'"{feature.source}", so it is not kept. Leave "{member.family}" out of search.families.'
                )
