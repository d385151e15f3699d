"""From the search's result to all that the fit stores."""

from typing import NamedTuple

import pandas as pd

from hedgerow.evaluation.scored import point_figures
from hedgerow.fit.diagnosis import diagnose
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.output import output_findings, with_output_stage
from hedgerow.fit.refit import refit
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.diagnosis import Diagnosis
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.search.study import Study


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
    findings = tuple(output_findings(study, model, held_out, decision))
    facts = {
        "findings": summary.findings + findings,
        "digest": model.digest,
        "cutoff": model.cutoff if model.problem.positive is not None else None,
        "validation": point_figures(held_out.scored) if is_changed else None,
    }
    return Finished(
        model, summary.model_copy(update=facts), held_out, diagnose(study, model, held_out, search)
    )
