"""A large batch, which is swept, gives the same bits as small ones, which are walked."""

import numpy as np
import pytest

from hedgerow.learners.boosted.model import BoostedModel

CUTS = np.array([-np.inf, -0.0, *np.linspace(-2, 2, 300), 1e300])
CODES = 70


def random_trees(rng, sizes, outputs=1):
    """Trees with so many splits each, on two numbers, two categories and a column that none reads."""
    roots, sides, leaves = [], [], 0
    for size in sizes:
        roots.append(0)
        open_ends = [(roots, len(roots) - 1)]
        for _ in range(size):
            holder, at = open_ends.pop(rng.integers(len(open_ends)))
            holder[at] = len(sides)
            sides.append([0, 0])
            open_ends += [(sides[-1], 0), (sides[-1], 1)]
        for holder, at in open_ends:
            holder[at], leaves = ~leaves, leaves + 1
    column = rng.integers(0, 4, len(sides))
    tests = [
        rng.choice(CUTS) if at < 2 else rng.permutation(CODES)[: rng.integers(30)].tolist() for at in column
    ]
    left, right = np.array(sides, np.int64).reshape(-1, 2).T
    missing_left = (rng.random(len(sides)) < 0.5) & (column < 2)
    return BoostedModel(
        *("softmax" if outputs > 1 else "identity", 5, rng.normal(size=outputs), np.array(roots, np.int64)),
        *(column, tests, missing_left, left, right, np.zeros(len(sides)), rng.normal(size=leaves)),
    )


@pytest.mark.parametrize(
    ("sizes", "outputs", "is_swept"),
    [
        ([30, 0, 1, 200, 7, 0], 1, True),
        ([12, 0, 40, 3, 3, 90], 3, True),
        ([1], 1, True),
        ([0, 0], 1, True),
        ([], 1, True),
        ([900], 1, False),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_any_trees_on_any_values(sizes, outputs, is_swept, seed):
    rng = np.random.default_rng(seed)
    model, rows = random_trees(rng, sizes, outputs), 2_500
    numbers = rng.choice([*CUTS, *np.nextafter(CUTS, np.inf), np.inf], (rows, 2))
    values = np.column_stack([numbers, rng.integers(-1, CODES + 20, (rows, 3))])
    values[rng.random(values.shape) < 0.1] = np.nan
    walked = np.concatenate([model.predict(some) for some in np.array_split(values, 10)])
    assert model.predict(values).tobytes() == walked.tobytes()
    assert (model._sweep is not None) == is_swept
