"""From the search's result to all that the fit stores."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hedgerow.evaluation.scored import point_figures
from hedgerow.fit.declared_bins import bin_findings
from hedgerow.fit.diagnosis import diagnose
from hedgerow.fit.held_out import HeldOut
from hedgerow.fit.output import output_findings, with_output_stage
from hedgerow.fit.refit import refit
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.contract import Rule
from hedgerow.schemas.diagnosis import Diagnosis
from hedgerow.schemas.search_result import FitSummary, SearchSummary
from hedgerow.schemas.spec import DecisionSpec
from hedgerow.search.study import Study


class Policy(NamedTuple):
    rules: tuple[Rule, ...]
    ruled: "pd.Series[int]"
    """The class that a rule gives each fitted row, or -1, by `_row`."""


class Finished(NamedTuple):
    model: FittedModel
    summary: FitSummary
    held_out: HeldOut
    """After the output stage."""
    diagnosis: Diagnosis


def finish(
    study: Study,
    search: SearchSummary,
    predictions: pd.DataFrame,
    decision: DecisionSpec,
    policy: Policy | None = None,
) -> Finished:
    """`predictions` is the search's `held_out` table."""
    model, summary = refit(study, search.winner)
    held_out = HeldOut.of(study.rows, predictions, study.problem, study.cutoff)
    ranking = [one.column for one in search.importance]
    ruled = None
    if policy:
        model = replace(model, output=model.output.model_copy(update={"rules": policy.rules}))
        held_out, ruled = (
            held_out.under(policy.ruled),
            policy.ruled[study.rows["_row"]].to_numpy().astype(np.int64),
        )
    model = with_output_stage(model, study.rows, held_out, decision, ranking, study.seed, ruled)
    held_out = held_out.through(model.output)
    is_changed = (decision.calibrate or decision.flag_share or policy) and len(held_out.rows)
    findings = (*output_findings(study, model, held_out, decision, ruled), *bin_findings(model, study.rows))
    facts = {
        "findings": summary.findings + findings,
        "digest": model.digest,
        "cutoff": model.cutoff if model.problem.positive is not None else None,
        "validation": point_figures(held_out.scored) if is_changed else None,
    }
    return Finished(
        model, summary.model_copy(update=facts), held_out, diagnose(study, model, held_out, search)
    )
