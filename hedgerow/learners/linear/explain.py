"""A linear model as plain text."""

from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.learners.interface import Column
from hedgerow.learners.linear.model import CategoryTerm, LinearModel, NumberTerm, Scores

_SOLVERS = {"normal": "the normal equation", "descent": "gradient descent"}


def explain_linear(model: LinearModel, columns: Sequence[Column], classes: Sequence[str]) -> str:
    """Every coefficient, in its column's own units and by its name."""
    if not classes:
        kind, total, heads = "Linear regression", "the prediction", ["coefficient"]
    elif len(classes) == 2:
        kind, total, heads = "Logistic regression", f'the log-odds of "{classes[1]}"', ["coefficient"]
    else:
        kind, total, heads = "Softmax regression", "each class's score; the highest is likeliest", [*classes]
    entries = [("intercept", model.intercept)]
    for column, term in zip(columns, model.terms, strict=True):
        entries += _entries(column, term)
    rows = [
        ["term", *heads],
        *([name, *(f"{value + 0:.6g}" for value in scores)] for name, scores in entries),
    ]
    rows = [[_printable(cell) for cell in row] for row in rows]
    first, *others = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    lines = [
        f"{kind}, fitted by {_SOLVERS[model.solver]}.",
        "Add the intercept, each number times its coefficient, and the other lines that apply.",
        f"The sum is {total}.",
        "Without a line of its own, a missing number counts as the mean, and a missing or new category as 0.",
        "",
        *("  ".join([name.ljust(first), *map(str.rjust, cells, others)]) for name, *cells in rows),
        *(["", model.collinear.message] if model.collinear else []),
    ]
    return "\n".join(map(_printable, lines))


def _entries(column: Column, term: NumberTerm | CategoryTerm) -> Iterator[tuple[str, Scores]]:
    if isinstance(term, NumberTerm):
        yield column.name, term.slope
    else:
        for category, effect in zip(column.categories or (), term.categories, strict=True):
            yield f"{column.name} = {category}", effect
        if any(term.unseen):
            yield f"{column.name} is any other", term.unseen
    if not np.array_equal(term.missing, term.usual):
        yield f"{column.name} is missing", term.missing


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
