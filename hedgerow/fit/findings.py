"""What the held-out rows say against the output stage."""

from collections.abc import Iterator
from dataclasses import replace

from hedgerow.evaluation.calibration import clearest_gap
from hedgerow.evaluation.scored import Scored
from hedgerow.fit.calibrate import fit_calibration
from hedgerow.learners.metrics import Metric
from hedgerow.learners.tallies import decisions
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.findings import Finding
from hedgerow.text import percent

_SHARE_MISSED = 0.2
"""Of the share asked for, or of the rest."""


def miscalibration(held_out: Scored, model: FittedModel) -> Iterator[Finding]:
    if (gap := clearest_gap(held_out)) is None:
        return
    advice = "Calibration does not mend it: try other families, or a higher search.effort."
    if not model.output.calibration:
        mended = replace(held_out, predicted=fit_calibration(held_out).apply(held_out.predicted))
        advice = advice if clearest_gap(mended) else "Set decision.calibrate: true to correct them."
    message = (
        f"The {'probabilities' if held_out.n_classes else 'predictions'} are not calibrated, and "
        "cannot be taken "
        f"at their word: on validation rows, {gap.in_words(model.problem.classes)}. {advice}"
    )
    yield Finding(kind="miscalibrated", severity="warning", message=message)


def flag_share_missed(asked: float, reached: float) -> Iterator[Finding]:
    if abs(reached - asked) > _SHARE_MISSED * min(asked, 1 - asked):
        message = (
            f"decision.flag_share asks for {percent(asked)}, but so many rows share one probability that the "
            f"nearest cut-off flags {percent(reached)}. Add linear or boosted to search.families for "
            "finer scores."
        )
        yield Finding(kind="flag_share_missed", severity="warning", message=message)


def searched_at_another_cutoff(metric: Metric, searched: float, used: float) -> Iterator[Finding]:
    if metric.tally is decisions and searched != used:
        message = (
            f"The candidates' {metric.label} was compared at a cut-off of {searched:.3g}, before "
            f"decision.flag_share gave {used:.3g}. To compare them there, set decision.cutoff: "
            f"{used:g} in its place."
        )
        yield Finding(kind="searched_at_another_cutoff", severity="info", message=message)
