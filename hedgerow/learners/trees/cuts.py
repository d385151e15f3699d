"""Compiled loops that list the ways to split a node, for a criterion to rank.

A node's bins are put in an order, and each gap in that order is a cut. A column has several such sweeps
when its missing values may go either way, or when several classes may each sort its categories.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.learners.compiled import inlined, kernel
from hedgerow.learners.interface import Flags, Floats, Ints
from hedgerow.learners.trees.bins import Codes
from hedgerow.learners.trees.routes import Routes, Rows

FEW_CATEGORIES = 8
"""A column with no more than these has no rare category."""
RARE_ROWS = (5.0, 50.0)
"""A rare category has fewer rows than the square root of its node's, held within these limits."""
MAX_BRANCHES = 50


class Level(NamedTuple):
    """The rows of the nodes at one depth. Node `i` holds positions `bounds[i]` to `bounds[i + 1]`."""

    bounds: Ints
    rows: Rows
    slot: Codes
    amount: Floats
    """Each row adds `amount` to the sum numbered `slot`."""
    weight: Floats
    """For regression, what it adds to sum 0; else empty."""
    leaders: Ints
    """Nodes by sweeps: the sums whose shares sort the categories."""


class Counter(NamedTuple):
    """The binned columns, how to split them, and one thread's room to count in."""

    codes: Codes
    sizes: Ints
    is_category: Flags
    multiway: bool
    min_leaf: int
    histogram: Floats
    """Bins by sums, with the rows last. All zero between uses."""
    order: Ints
    keys: Floats


@kernel
def tally(level: Level, target: Floats, weight: Floats, sums: Floats) -> None:
    """Fills in the level's amounts, and each node's class weights, or its weight, mean and squared error."""
    for node in range(len(sums)):
        start, stop = level.bounds[node], level.bounds[node + 1]
        if not len(level.weight):
            for i in range(start, stop):
                level.slot[i], level.amount[i] = target[level.rows[i]], weight[level.rows[i]]
                sums[node, level.slot[i]] += level.amount[i]
            continue
        # Measured from one of its own values, a constant target has exactly no variance.
        origin, total, shift, squares = target[level.rows[start]], 0.0, 0.0, 0.0
        for i in range(start, stop):
            level.weight[i], level.amount[i] = weight[level.rows[i]], target[level.rows[i]] - origin
            total += level.weight[i]
            shift += level.weight[i] * level.amount[i]
        for i in range(start, stop):
            error = level.amount[i] - shift / total
            level.slot[i], level.amount[i] = 1, level.weight[i] * error
            squares += level.amount[i] * error
        sums[node, 0], sums[node, 1], sums[node, 2] = total, origin + shift / total, squares


@kernel
def _count(counter: Counter, level: Level, column: int, node: int) -> int:
    """Fills the histogram, pools rare categories, and returns how many bins `order` lists."""
    histogram, order, codes = counter.histogram, counter.order, counter.codes[column]
    start, stop = level.bounds[node], level.bounds[node + 1]
    n_rows, pool = np.uint64(histogram.shape[1] - 1), counter.sizes[column] + 1
    for i in range(np.uint64(start), np.uint64(stop)):
        code = codes[level.rows[i]]
        histogram[code, level.slot[i]] += level.amount[i]
        histogram[code, n_rows] += 1
        if len(level.weight):
            histogram[code, 0] += level.weight[i]
    if counter.is_category[column]:
        least = float(counter.min_leaf) if counter.multiway else 0.0
        if counter.sizes[column] > FEW_CATEGORIES:
            least = max(least, min(max(np.sqrt(stop - start), RARE_ROWS[0]), RARE_ROWS[1]))
            if counter.multiway:
                least = max(least, (stop - start) / MAX_BRANCHES)
        smallest = pool
        for code in range(pool):
            rows = histogram[code, n_rows]
            if 0 < rows < least:
                _move(histogram, code, pool)
            elif rows and (smallest == pool or rows < histogram[smallest, n_rows]):
                smallest = code
        if counter.multiway and smallest != pool and 0 < histogram[pool, n_rows] < counter.min_leaf:
            _move(histogram, smallest, pool)
    filled = 0
    for code in range(pool + 1):
        order[np.uint64(filled)] = code
        filled += histogram[np.uint64(code), n_rows] > 0
    return filled


@inlined
def _move(histogram: Floats, source: int, destination: int) -> None:
    for k in range(histogram.shape[1]):
        histogram[destination, k] += histogram[source, k]
        histogram[source, k] = 0


@kernel
def _sort(counter: Counter, level: Level, column: int, node: int, filled: int, sweep: int) -> bool:
    """Turns the order of the sweep before into this one's, if there is such a sweep."""
    histogram, order, keys = counter.histogram, counter.order, counter.keys
    if counter.is_category[column] and filled > 2:
        if sweep >= level.leaders.shape[1]:
            return False
        for code in order[:filled]:
            weight = histogram[code, 0]
            for k in range(1, 1 if len(level.weight) else histogram.shape[1] - 1):
                weight += histogram[code, k]
            keys[code] = histogram[code, level.leaders[node, sweep]] / weight
    elif sweep == 1 and filled > 2 and order[filled - 1] == counter.sizes[column]:
        for code in order[:filled]:
            keys[code] = code != counter.sizes[column]
    else:
        return sweep == 0
    for i in range(1, filled):
        code, place = order[i], i
        while place and keys[order[place - 1]] > keys[code]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = code
    return True


@inlined
def _clear(histogram: Floats, order: Ints, filled: int) -> None:
    for k in range(histogram.shape[1]):
        for i in range(filled):
            histogram[np.uint64(order[i]), k] = 0


@kernel
def list_cuts(
    counter: Counter,
    level: Level,
    columns: Ints,
    nodes: Ints,
    sums: Floats,
    fewest: Floats,
    ends: Ints,
    room: int,
) -> int:
    """Lists the cuts of pairs of a column and a node until `room` is used, and returns how many pairs.

    Writes each cut's `sums` (sum, branch, cut) and `fewest` rows in a branch, and where each pair's cuts end.
    """
    histogram, order, n_sums, cut = counter.histogram, counter.order, len(sums), 0
    for pair in range(len(nodes)):
        column, node = columns[pair], nodes[pair]
        filled = _count(counter, level, column, node)
        rows = level.bounds[node + 1] - level.bounds[node]
        if filled > 1 and counter.multiway and counter.is_category[column]:
            fewest[cut] = counter.min_leaf
            for k in range(n_sums):
                for branch in range(sums.shape[1]):
                    sums[k, branch, cut] = histogram[order[branch], k] if branch < filled else 0.0
            cut += 1
        elif filled > 1:
            for sweep in range(level.leaders.shape[1] + 1):
                if not _sort(counter, level, column, node, filled, sweep):
                    break
                before = 0.0
                for i in range(filled - 1):
                    before += histogram[np.uint64(order[i]), n_sums]
                    fewest[np.uint64(cut + i)] = min(before, rows - before)
                for k in range(n_sums):
                    # Summed from both ends, as a subtraction could leave a negative weight.
                    left, right, before, after = sums[k, 0, cut:], sums[k, 1, cut:], 0.0, 0.0
                    for i in range(filled - 1):
                        j = np.uint64(filled - 2 - i)
                        before += histogram[np.uint64(order[i]), k]
                        after += histogram[np.uint64(order[np.uint64(filled - 1 - i)]), k]
                        left[i], right[j] = before, after
                cut += filled - 1
        _clear(histogram, order, filled)
        ends[pair] = cut
        if cut >= room:
            return pair + 1
    return len(nodes)


@kernel
def pick_cuts(
    cost: Floats, fewest: Floats, ends: Ints, tolerance: Floats, min_leaves: Ints, best: Ints
) -> None:
    """For each pair and each of the rising `min_leaves`, the first of the cheapest cuts that it allows."""
    for pair in range(len(ends)):
        start = ends[pair - 1] if pair else 0
        for tree in range(len(min_leaves)):
            least = np.inf
            for cut in range(np.uint64(start), np.uint64(ends[pair])):
                if cost[cut] < least and fewest[cut] >= min_leaves[tree]:
                    least, best[pair, tree] = cost[cut] - tolerance[pair], cut


@kernel
def trace_cuts(counter: Counter, level: Level, nodes: Ints, cuts: Ints, routes: Routes, gaps: Ints) -> None:
    """Fills in `routes` for the chosen cuts, but for the thresholds: `gaps` gets the bins on either side."""
    histogram, order = counter.histogram, counter.order
    for split in range(len(nodes)):
        column, node = routes.column[split], nodes[split]
        filled, size = _count(counter, level, column, node), counter.sizes[column]
        fans_out = counter.multiway and counter.is_category[column]
        last = cuts[split] % (filled - 1)
        for sweep in range(0 if fans_out else cuts[split] // (filled - 1) + 1):
            _sort(counter, level, column, node, filled, sweep)
        routes.branches[split] = filled if fans_out else 2
        gaps[split, 0], gaps[split, 1] = order[last], order[last + 1]
        for i in range(filled):
            branch = i if fans_out else np.int64(i > last)
            if order[i] == size:
                routes.missing[split] = branch
            elif order[i] > size:
                routes.other[split] = branch
            elif counter.is_category[column]:
                routes.table[routes.start[split] + order[i]] = branch
        _clear(histogram, order, filled)
