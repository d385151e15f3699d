"""What the fitted rows say against the bins that the spec declares. The bins stay as they are."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from hedgerow.fit.readable import lone_scorecard
from hedgerow.learners.additive.model import Curve
from hedgerow.learners.additive.scorecard import FEWEST_ROWS, Evidence
from hedgerow.model.bins import bin_labels
from hedgerow.model.features import Feature
from hedgerow.model.fitted import FittedModel
from hedgerow.schemas.findings import Finding
from hedgerow.schemas.problem import Input
from hedgerow.text import counted, percent, quoted_list, sentences

_LEAST_SHARE = 0.01


def bin_findings(model: FittedModel, fitted: pd.DataFrame) -> Iterator[Finding]:
    declared = {one.name: one for one in model.problem.inputs if one.has_bins}
    if (card := lone_scorecard(model)) is None:
        if declared:
            message = (
                f"The bins of {quoted_list(declared)} are not used, since the winner is no scorecard. To "
                "have them, set search.families: [scorecard], which needs two classes."
            )
            yield Finding(kind="bins_unused", severity="warning", columns=tuple(declared), message=message)
        return
    for curve, evidence in zip(card.curves, card.evidence, strict=True):
        feature = model.features[curve.column]
        if feature.source in declared and feature.takes_bins:
            labels = bin_labels(curve, feature, most=5)
            faults = [
                *_unmet(declared[feature.source], fitted[feature.source]),
                *_thin(curve, evidence, labels),
                *_against_the_rule(feature, evidence, labels, model),
            ]
            if not any(card.points(curve)):
                faults.append("Beside the other columns its bins add nothing, so each is worth 0 points.")
            if faults:
                message = sentences(f'The bins of "{feature.source}" are kept as declared.', *faults)
                yield Finding(
                    kind="weak_bins", severity="warning", columns=(feature.source,), message=message
                )


def _unmet(column: Input, values: pd.Series) -> Iterator[str]:
    if column.type == "category":
        held = {name.casefold() for name in values.dropna().unique()}
        if unmet := [name for group in column.groups or () for name in group if name.casefold() not in held]:
            yield f"No fitted row holds {quoted_list(unmet)}, so check the spelling."


def _thin(curve: Curve, evidence: Evidence, labels: list[str]) -> Iterator[str]:
    least = max(FEWEST_ROWS, _LEAST_SHARE * evidence.rows.sum())
    declared = evidence.rows[: -1 if curve.groups is None else -2]
    if thin := [
        f"{labels[at]} ({counted(round(declared[at]), 'row')})" for at in np.flatnonzero(declared < least)
    ]:
        yield f"Nearly empty, and better merged with another: {'; '.join(thin)}."


def _against_the_rule(
    feature: Feature, evidence: Evidence, labels: list[str], model: FittedModel
) -> Iterator[str]:
    rates = [
        (label, positives / rows)
        for label, positives, rows in zip(labels[:-1], evidence.positives, evidence.rows, strict=False)
        if rows >= FEWEST_ROWS
    ]
    if turns := [
        f'{percent(after)} for "{label}" after {percent(before)} for "{earlier}"'
        if percent(after) != percent(before)
        else f'a slight turn from "{earlier}" to "{label}", both near {percent(after)}'
        for (earlier, before), (label, after) in pairwise(rates)
        if feature.monotone * (after - before) < 0
    ]:
        yield (
            f'The rate of "{model.problem.positive}" breaks the monotone rule, with {", and ".join(turns)}. '
            "Such bins share their points, so that the rule holds."
        )
