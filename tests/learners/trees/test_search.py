"""Growing, on mixed tables: sharing changes nothing, and the stored tree says all that it does."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from hedgerow.errors import InputError
from hedgerow.learners.interface import UNSEEN, Column, Examples
from hedgerow.learners.trees.criteria import criteria_for
from hedgerow.learners.trees.explain import condition, explain_tree
from hedgerow.learners.trees.search import fit_tree, try_trees
from hedgerow.learners.trees.settings import TreeSettings
from hedgerow.learners.trees.tree import Branch, Tree

TASKS = pytest.mark.parametrize("n_classes", [0, 2, 6])
SPLITS = pytest.mark.parametrize("splits", ["binary", "multiway"])


def examples(cells, target, n_classes=2, sizes=None, weight=None):
    """`sizes` gives each column's number of categories, or 0."""
    values = np.asfortranarray(np.column_stack(cells), dtype=float)
    columns = tuple(
        Column(f"x{j}", tuple(f"c{code}" for code in range(size)) or None)
        for j, size in enumerate(sizes or [0] * len(cells))
    )
    weight = np.ones(len(values)) if weight is None else weight
    return Examples(columns, values, np.asarray(target, float), weight, n_classes)


def mixed(n_classes, seed=0, n=700):
    random = np.random.default_rng(seed)
    cells = [
        random.normal(size=n),
        random.integers(0, 4, n),
        random.geometric(0.1, n) % 40,
        random.poisson(3, n),
    ]
    signal = cells[0] + cells[1] % 2 + np.sin(cells[2]) + random.normal(size=n)
    target = np.digitize(signal, np.linspace(-1, 2, n_classes + 1)[1:-1]) if n_classes else signal
    table = examples(cells, target, n_classes, [0, 4, 40, 0], random.uniform(0, 2, n).round(1))
    table.values[random.random(table.values.shape) < 0.05] = np.nan
    table.values[random.random(n) < 0.02, 2] = UNSEEN
    return table


def grow(table, max_depth=6, **settings):
    settings.setdefault("criterion", criteria_for(table.n_classes)[0])
    return fit_tree(table, TreeSettings(max_depth, **settings), seed=0)


def follow(tree, row):
    """The leaf, by the branches' stated conditions alone."""
    node = tree.nodes[0]
    while node.branches:
        value = row[node.column]
        named = [
            branch
            for branch in node.branches
            if value in branch.categories
            or (branch.at_most is not None and value <= branch.at_most)
            or (branch.above is not None and value > branch.above)
        ]
        (taken,) = named or [b for b in node.branches if (b.missing if np.isnan(value) else b.other)]
        node = tree.nodes[taken.child]
    return node


@TASKS
def test_each_attempt_equals_its_own_fit(n_classes):
    fitted, held_out = mixed(n_classes), mixed(n_classes, seed=1)
    grid = product([2, 7], [1, 4, 25], criteria_for(n_classes)[:2], ["binary", "multiway"])
    candidates = [TreeSettings(*settings) for settings in grid]
    for change in ({"keep_features": 2}, {"prune_leaf": 6}, {"prune_cost": 0.01}):
        candidates += [replace(candidate, **change) for candidate in candidates[3:24:5]]
    attempts = try_trees(candidates, fitted, held_out, fitted.values[:50], seed=0)
    for candidate, attempt in zip(candidates, attempts, strict=True):
        tree = fit_tree(fitted, candidate, seed=0)
        np.testing.assert_array_equal(attempt.held_out, tree.predict(held_out.values))
        np.testing.assert_array_equal(attempt.sample, tree.predict(fitted.values[:50]))
        assert attempt.size == tree.n_leaves
        assert tree.depth <= candidate.max_depth
        assert min(node.rows for node in tree.nodes) >= max(candidate.min_leaf, candidate.prune_leaf)


@TASKS
@SPLITS
def test_the_nodes_and_the_json_say_what_the_tree_does(n_classes, splits):
    fitted, new = mixed(n_classes), mixed(n_classes, seed=1).values
    new[::9, 1] = UNSEEN
    tree = grow(fitted, 9, splits=splits, prune_leaf=2)
    copy = Tree.from_json(json.loads(json.dumps(tree.to_json(), allow_nan=False)))
    assert copy == tree
    assert copy.nodes == tree.nodes
    np.testing.assert_array_equal(copy.predict(new), tree.predict(new))
    np.testing.assert_array_equal([follow(tree, row).value for row in new], tree.predict(new))
    reached = np.bincount(tree.leaves(fitted.values), fitted.weight > 0, len(tree.nodes))
    assert reached.tolist() == [0 if node.branches else node.rows for node in tree.nodes]


@TASKS
@SPLITS
def test_the_working_agrees_with_the_children(n_classes, splits):
    tree = grow(mixed(n_classes), splits=splits, min_leaf=3)
    for node in (node for node in tree.nodes if node.branches):
        children = [tree.nodes[branch.child] for branch in node.branches]
        (chosen,) = (line for line in node.working if line.column == node.column)
        assert chosen.remainder == pytest.approx(sum(c.weight * c.impurity for c in children) / node.weight)
        assert chosen.gain == pytest.approx(max(line.gain for line in node.working))


@TASKS
def test_contributions_add_up_and_come_from_the_kept_columns(n_classes):
    table = mixed(n_classes)
    tree, output = grow(table, keep_features=2), np.arange(len(table)) % max(n_classes, 1)
    moved = tree.contributions(table.values, output)
    expected = (tree.predict(table.values) - tree.nodes[0].value)[np.arange(len(table)), output]
    np.testing.assert_allclose(moved.sum(axis=1), expected, atol=1e-12)
    gains = [line.gain for line in grow(table).nodes[0].working]
    assert set(np.flatnonzero(moved.any(axis=0))) == set(np.argsort(gains)[-2:])


@pytest.mark.parametrize("n_classes", [2, 6])
def test_smoothing_keeps_the_leading_classes_and_rules_out_none(n_classes):
    table = replace(mixed(n_classes), weight=np.ones(700), n_classes=n_classes + 1)
    nodes = grow(table, 12).nodes
    totals, values = np.array([node.totals for node in nodes]), np.array([node.value for node in nodes])
    leads = totals == totals.max(axis=1, keepdims=True)
    np.testing.assert_array_equal(values == values.max(axis=1, keepdims=True), leads)
    assert [node.undecided for node in nodes] == (leads.sum(axis=1) > 1).tolist()
    np.testing.assert_allclose(values.sum(axis=1), 1)
    assert values.min() > 1e-7


def test_the_best_subset_of_categories_is_found():
    random = np.random.default_rng(0)
    codes = random.integers(0, 7, 300)
    target = random.normal(size=7)[codes] + random.normal(size=300)
    sides = (np.isin(codes, left) for size in (1, 2, 3) for left in combinations(range(7), size))
    least = min(side.mean() * target[side].var() + (~side).mean() * target[~side].var() for side in sides)
    assert grow(examples([codes], target, 0, [7]), 1).nodes[0].working[0].remainder == pytest.approx(least)


@SPLITS
def test_a_many_valued_column_of_noise_loses_to_a_weak_signal(splits):
    random = np.random.default_rng(0)
    noise, signal = random.integers(0, 1000, 5000), random.integers(0, 2, 5000)
    table = examples([noise, signal], random.random(5000) < 0.4 + 0.2 * signal, sizes=[1000, 2])
    assert grow(table, 1, splits=splits).nodes[0].column == 1


def test_rare_and_unseen_categories_share_a_branch():
    codes = np.array([0] * 50 + [1] * 50 + list(range(2, 22)))
    tree = grow(examples([codes], np.minimum(codes, 2), 0, [22]), splits="multiway")
    assert [branch.categories for branch in tree.nodes[0].branches] == [(0,), (1,), ()]
    assert tree.predict(np.array([[1], [7], [UNSEEN], [np.nan]])).ravel().tolist() == [1, 2, 2, 2]


def test_being_missing_can_be_the_split():
    table = examples([[1, 2, 3, np.nan, np.nan]], [0, 0, 0, 1, 1], 0)
    tree = Tree.from_json(grow(table).to_json())
    assert tree.predict(np.array([[1e300], [np.nan]])).ravel().tolist() == [0, 1]
    words = [condition(branch, table.columns[0]) for branch in tree.nodes[0].branches]
    assert words == ["x0 is not missing", "x0 is missing"]


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (3, 4, 3.5),
        (-1, 1, 0),
        (0.1234, 0.1291, 0.126),
        (1, np.nextafter(1, 2), 1),
        (-1e308, 1e308, 0),
        (0, 5e-324, 0),
    ],
)
def test_thresholds_are_short_and_separate_their_neighbours(low, high, threshold):
    table = examples([[low, high]], [0, 1], 0)
    tree = grow(table)
    assert tree.nodes[0].branches[0].at_most == threshold
    assert tree.predict(table.values).ravel().tolist() == [0, 1]


@pytest.mark.parametrize("rare", [lambda x: x < 15, lambda x: x >= 19_985], ids=["low", "high"])
def test_binning_can_isolate_a_thin_tail(rare):
    values = np.arange(20_000)
    table = examples([values], rare(values))
    assert (grow(table).predict(table.values).argmax(axis=1) != table.target).sum() < 5


def test_a_split_that_gains_nothing_can_open_one_that_does():
    table = examples([[0, 0, 1, 1], [0, 1, 0, 1]], [0, 1, 1, 0])
    assert grow(table).predict(table.values).argmax(axis=1).tolist() == [0, 1, 1, 0]


def test_tables_with_nothing_to_split_give_one_leaf():
    constant, gaps = examples([[5, 5, 5]], [0, 1, 1]), examples([[np.nan] * 3], [0, 1, 1])
    no_columns = replace(constant, columns=(), values=np.empty((3, 0)))
    for table in (constant, gaps, no_columns, examples([[1, 2]], [1, 1]), examples([[1]], [1])):
        (attempt,) = try_trees([TreeSettings(3)], table, table.take(np.arange(0)), table.values, seed=0)
        assert (attempt.size, attempt.held_out.shape, attempt.sample[0].argmax()) == (1, (0, 2), 1)
        assert "1 leaf" in explain_tree(Tree.from_json(grow(table).to_json()), table.columns, "ny")
    with pytest.raises(InputError, match="weight is above zero"):
        grow(replace(constant, weight=np.zeros(3)))


def test_threads_and_the_order_of_rows_change_nothing():
    table = replace(mixed(2, n=4000), weight=np.ones(4000))
    shuffles = [table.take(np.random.default_rng(seed).permutation(4000)) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(grow, shuffles)) == [grow(table)] * 4


def test_the_working_is_capped_on_wide_tables_and_deep_trees():
    random = np.random.default_rng(0)
    tree = grow(
        examples(list(random.normal(size=(20, 2000))), random.integers(0, 2, 2000)), 40, criterion="gini"
    )
    assert {len(node.working) for node in tree.nodes if node.branches} == {1, 8}
    assert len(tree.to_json()["working"]) <= 255


@pytest.mark.parametrize("damage", [{"column": 4}, {"missing": 2}, {"missing": -1}])
def test_a_damaged_tree_is_refused(damage):
    stored = grow(mixed(2)).to_json()
    stored["splits"][0] |= damage
    with pytest.raises(ValueError, match="do not form a tree"):
        Tree.from_json(stored)


def test_conditions_keep_control_codes_out_of_the_terminal():
    column = Column("a\nb", ("\x1b[2J", "x", "y", "z"))
    words = condition(Branch(1, categories=(0, 1, 2, 3), other=True), column, most=2)
    assert words == r"a\nb is \x1b[2J, x or 2 more (or any other)"
