"""The words that count most in each text column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hedgerow.model.features import Words
from hedgerow.model.fitted import FittedModel
from hedgerow.text import quoted

_SHOWN = 12


class Strongest(NamedTuple):
    column: str
    direction: str
    """As in: for "bad"."""
    terms: list[str]


def strongest_words(model: FittedModel) -> Iterator[Strongest]:
    problem = model.problem
    for feature in model.features:
        if not isinstance(feature, Words):
            continue
        directions = {
            f"for a {side} {quoted(problem.target)}": sign for side, sign in (("higher", 1), ("lower", -1))
        }
        if problem.classes:
            directions = {f"for {quoted(feature.label or '')}": 1}
        if problem.positive is not None:
            directions[f"for {quoted(problem.classes[0])}"] = -1
        for direction, sign in directions.items():
            weights = sign * np.array(feature.weights)
            strongest = np.argsort(-weights, kind="stable")[:_SHOWN]
            if terms := [feature.terms[at] for at in strongest if weights[at] > 0]:
                yield Strongest(feature.source, direction, terms)


def words_text(model: FittedModel) -> str:
    return "\n".join(
        f"The strongest words in {quoted(one.column)} {one.direction}: {', '.join(map(quoted, one.terms))}."
        for one in strongest_words(model)
    )
