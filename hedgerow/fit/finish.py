"""From the search's result to all that the fit stores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.aggregates import predicted_against_actual
from hedgerow.evaluation.cutoffs import cutoff_table
from hedgerow.evaluation.scored import point_figures
from hedgerow.fit.diagnosis import effects, profiles, worst_slices
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.output import (
    chances_of_new_rows,
    flag_share_missed,
    miscalibration,
    searched_at_another_cutoff,
    with_output_stage,
)
from hedgerow.fit.refit import refit
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.diagnosis import Diagnosis
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.search.study import Study
from hedgerow.tables.names import RESERVED

_SLICED_ROWS = 20_000


class Finished(NamedTuple):
    model: FittedModel
    summary: FitSummary
    held_out: HeldOut
    """After the output stage."""
    diagnosis: Diagnosis


def finish(
    study: Study, search: SearchSummary, predictions: pd.DataFrame, decision: DecisionSpec
) -> Finished:
    """`predictions` is the search's `held_out` table."""
    model, summary = refit(study, search.winner)
    held_out = HeldOut.of(study.rows, predictions, study.problem, study.cutoff)
    ranking = [one.column for one in search.importance]
    model = with_output_stage(model, study.rows, held_out, decision, ranking, study.seed)
    held_out = held_out.through(model.output)
    is_changed = (decision.calibrate or decision.flag_share) and len(held_out.rows)
    findings = tuple(_findings(study, model, held_out, decision))
    facts = {
        "findings": summary.findings + findings,
        "digest": model.digest,
        "cutoff": model.cutoff if model.problem.positive is not None else None,
        "validation": point_figures(held_out.scored) if is_changed else None,
    }
    return Finished(
        model, summary.model_copy(update=facts), held_out, _diagnosis(study, model, held_out, search)
    )


def _findings(
    study: Study, model: FittedModel, held_out: HeldOut, decision: DecisionSpec
) -> Iterator[Finding]:
    yield from miscalibration(held_out.scored, model)
    if decision.flag_share is not None:
        chances, weight = chances_of_new_rows(model, study.rows, held_out)
        yield from flag_share_missed(
            decision.flag_share, float(np.average(chances > model.cutoff, weights=weight))
        )
        yield from searched_at_another_cutoff(study.metric, study.cutoff, model.cutoff)


def _diagnosis(study: Study, model: FittedModel, held_out: HeldOut, search: SearchSummary) -> Diagnosis:
    problem, scored = model.problem, held_out.scored
    ranking = [one.column for one in search.importance]
    useful = [one.column for one in search.importance if one.value > 0] if ranking else model.sources
    inputs = [one.name for one in problem.inputs if one.type != "text"]
    sliced = [name for name in dict.fromkeys([*ranking, *inputs]) if name in inputs]
    described = dict.fromkeys([problem.target, *(name for name in study.rows if name not in RESERVED)])
    is_scored = bool(scored.weight.any())
    return Diagnosis(
        held_out=len(scored),
        cutoffs=cutoff_table(scored) if is_scored and problem.positive is not None else (),
        bands=predicted_against_actual(scored) if is_scored and scored.n_classes <= 2 else (),
        slices=worst_slices(held_out.sample(_SLICED_ROWS, study.seed), sliced, study.seed),
        effects=tuple(effects(model, study.rows, useful, study.seed)),
        columns=tuple(profiles(study.train, [*map(str, described)])),
    )
