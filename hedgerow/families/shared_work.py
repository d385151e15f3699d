"""For families that fit all of a batch's candidates together, one fold at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hedgerow.families.family import Folds, S
from hedgerow.learners.interface import Attempt, Examples, Floats

TryFold = Callable[[Sequence[S], Examples, Examples, Floats, int], Iterable[Attempt]]


def fold_by_fold(
    try_fold: TryFold[S], candidates: Mapping[int, S], folds: Folds
) -> Iterator[tuple[Attempt, tuple[()]]]:
    samples = [folds.sample] + [folds.sample[:0]] * (len(folds.parts) - 1)
    by_fold = [
        try_fold(list(candidates.values()), *part, rows, folds.seed)
        for part, rows in zip(folds.parts, samples, strict=True)
    ]
    return ((_pooled(attempts), ()) for attempts in zip(*by_fold, strict=True))


def _pooled(attempts: Sequence[Attempt]) -> Attempt:
    predicted = [attempt.held_out for attempt in attempts if attempt.held_out is not None]
    if len(predicted) < len(attempts):
        return next(attempt for attempt in attempts if attempt.status != "ok")
    size = round(sum(attempt.size for attempt in attempts) / len(attempts))
    return replace(attempts[0], held_out=np.concatenate(predicted), size=size)
