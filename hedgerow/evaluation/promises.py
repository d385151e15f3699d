"""Where the test rows show that probabilities or ranges cannot be taken at their word. It decides nothing."""

from collections.abc import Iterable, Iterator

from hedgerow.schemas.evaluation import Assessment
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.spec import Spec

_TOO_FEW = 0.87
"""Ranges that promise 90% have failed if even the top of their coverage's interval is below this."""


def broken_promises(assessment: Assessment, so_far: Iterable[Finding], spec: Spec) -> Iterator[Finding]:
    if is_off := assessment.miscalibration and not any(one.kind == "miscalibrated" for one in so_far):
        message = (
            f"The predictions are not calibrated on the test rows, where {assessment.miscalibration}. "
            "The validation rows showed no such gap. Check the level against recent outcomes before "
            "you rely on it."
        )
        if assessment.trend:
            message = f"On the test rows, {assessment.miscalibration}. {assessment.trend}"
        # The audit cannot see young rows that a split by time puts among the test rows.
        elif spec.split.time and not spec.data.outcome_after and _may_be_immature(assessment):
            message += (
                " These are the newest rows. If their outcomes have not had time to show, set data.as_of: "
                f"{spec.split.time} and data.outcome_after, such as 12mo, and run with --resplit."
            )
        yield Finding(kind="miscalibrated", severity="warning", message=message)
    share = assessment.coverage.overall.share if assessment.coverage else None
    if share and share.high is not None and share.high < _TOO_FEW:
        message = (
            f"The 90% ranges hold only {share.value:.0%} of the test rows' outcomes, since errors there are "
            "larger than on validation rows. "
        ) + (
            "The last fit learns its ranges from those errors too."
            if spec.has_last_fit
            else "Expect the same of `hedgerow predict --interval` on new rows."
        )
        # Ranges miss when the level does, and that may just have been said.
        yield Finding(kind="narrow_ranges", severity="info" if is_off else "warning", message=message)


def _may_be_immature(assessment: Assessment) -> bool:
    """An amount that is still building up is lower than predicted, never higher."""
    bands = assessment.predicted_against_actual
    return not bands or sum(band.share * (band.actual - band.predicted) for band in bands) < 0
