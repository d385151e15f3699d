"""A linear model as plain text."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hedgerow.learners.interface import Column
from hedgerow.learners.linear.model import CategoryTerm, LinearModel, NumberTerm, Scores
from hedgerow.text import printable, spell_decimal

_SOLVERS = {"normal": "the normal equation", "descent": "gradient descent"}


def explain_linear(model: LinearModel, columns: Sequence[Column], classes: Sequence[str]) -> str:
    """Every coefficient, in its column's own units and by its name."""
    if model.log:
        return _relativities(model, columns)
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
        *([name, *(spell_decimal(value, 6) for value in scores)] for name, scores in entries),
    ]
    rows = [[printable(cell) for cell in row] for row in rows]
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
    return "\n".join(map(printable, lines))


def _relativities(model: LinearModel, columns: Sequence[Column]) -> str:
    """Numbers are measured from their means, so that the base is the prediction for a usual row."""
    rows = [("base", float(model.base_scores[0]))]
    for column, term in zip(columns, model.terms, strict=True):
        for name, (effect,) in _entries(column, term):
            if isinstance(term, NumberTerm) and name == column.name:
                step = f"{name}, for each {term.unit:,.0f} above {spell_decimal(term.mean, 6)}"
                rows.append((step, effect * term.unit))
            else:
                rows.append((name, effect - term.usual[0]))
    width = max(len(printable(name)) for name, _ in rows)
    lines = [
        "Regression with a log link. Multiply the base by the relativity of each line that applies.",
        "Without a line of its own, a missing number or a missing or new category has a relativity of 1.",
        "",
        f"{'term':<{width}}  relativity",
        *(
            f"{printable(name):<{width}}  {spell_decimal(math.exp(min(log, 300)), 5):>10}"
            for name, log in rows
        ),
        *(["", printable(model.collinear.message)] if model.collinear else []),
    ]
    return "\n".join(lines)


def _entries(column: Column, term: NumberTerm | CategoryTerm) -> Iterator[tuple[str, Scores]]:
    if isinstance(term, NumberTerm):
        yield column.name, term.slope
    else:
        for category, effect in zip(column.categories or (), term.categories, strict=True):
            yield f"{column.name} = {category}", effect
        if any(term.unseen):
            yield f"{column.name} is any other", term.unseen
    if not np.allclose(term.missing, term.usual, rtol=1e-3, atol=0):
        yield f"{column.name} is missing", term.missing
