"""A tree and its working, in plain text."""

from collections.abc import Iterator, Sequence

from hedgerow.learners.interface import Column
from hedgerow.learners.trees.criteria import CRITERIA
from hedgerow.learners.trees.tree import Branch, Node, Tree
from hedgerow.text import counted

SMOOTHING = (
    "A node's probability is (its rows of the class + imaginary rows × their share) / (all its rows "
    "+ imaginary rows).\n"
    "That share is 0.9 × its parent's probability + 0.1 × the first node's, whose own shares are equal.\n"
    "A leaf takes fewer imaginary rows where they would overturn its majority, and "
    "tied classes pool their shares."
)
_SHOWN_CLASSES = 5


def condition(branch: Branch, column: Column, most: int | None = None) -> str:
    """Which values take the branch, naming at most `most` categories.

    >>> condition(Branch(1, at_most=2500.0, missing=True), Column("Debt"))
    'Debt <= 2500 (or missing)'
    >>> condition(Branch(1, categories=(0, 2)), Column("Region", ("east", "north", "west")))
    'Region is east or west'
    """
    also = ["any other"] * branch.other + ["missing"] * branch.missing
    if branch.at_most is not None:
        test = f"<= {_exact(branch.at_most)}"
    elif branch.above is not None:
        test = f"> {_exact(branch.above)}"
    elif column.categories is None:
        test, also = "is missing" if branch.missing else "is not missing", []
    elif branch.categories:
        names = [column.categories[code] for code in branch.categories]
        if most is not None and len(names) > most:
            names[most:] = [f"{len(names) - most:,} more"]
        test = f"is {_listed(names, 'or')}"
    else:
        test = f"is {also.pop(0)}"
    return _printable(f"{column.name} {test}") + (f" (or {', or '.join(also)})" if also else "")


def verdict(node: Node, classes: Sequence[str]) -> str:
    """What the node predicts, as a leaf."""
    if not node.totals:
        return _figure(node.value[0])
    top = max(node.value)
    likeliest = [name for name, chance in zip(classes, node.value, strict=True) if chance == top]
    if node.undecided:
        return _printable(f"undecided between {_listed(likeliest, 'and')}")
    return _printable(f"{likeliest[0]}, probability {top:.3f}")


def smoothed_sum(tree: Tree, at: int, output: int, classes: Sequence[str]) -> str:
    """What gives a smoothed probability, as in = (1 + 10 × 0.734) / (1 + 10).

    A node that splits has a probability too, from which its children's shares follow.
    """
    node = tree.nodes[at]
    totals, added, prior = (part[at] for part in (tree.inherited if node.branches else tree.smoothed))
    own, more, whole = (_amount(one) for one in (totals[output], added[0], node.weight))
    said = f"= ({own} + {more} × {prior[output]:.3f}) / ({whole} + {more})"
    chance = (totals[output] + added[0] * prior[output]) / (node.weight + added[0])
    return f"{_printable(classes[output])} {chance:.3f} {said}" if node.branches else said


def _amount(weight: float) -> str:
    return f"{weight:,.2f}".rstrip("0").removesuffix(".")


def explain_tree(
    tree: Tree, columns: Sequence[Column], classes: Sequence[str], max_depth: int | None = None
) -> str:
    """The tree down to `max_depth`, with each split's working; a star marks the chosen column."""
    criterion, nodes = CRITERIA[tree.criterion], tree.nodes
    measure = tree.criterion.replace("_", " ")

    def lines(at: int, title: str, indent: str) -> Iterator[str]:
        node = nodes[at]
        heading = f"{title}: {_contents(node, classes)}, {criterion.impurity} {_figure(node.impurity)}"
        if node.column is None:
            yield f"{heading} -> {verdict(node, classes)}"
            if tree.smoothing and not node.undecided:
                yield indent + smoothed_sum(tree, at, node.value.index(max(node.value)), classes)
            return
        if max_depth is not None and node.depth >= max_depth:
            yield f"{heading} -> splits further, on {_printable(columns[node.column].name)}"
            return
        yield heading
        if tree.smoothing:
            yield f"{indent}|   {smoothed_sum(tree, at, node.value.index(max(node.value)), classes)}"
        has_score = criterion.score is not None and node in scored
        for line in _working(node, columns, measure if has_score else None):
            yield f"{indent}|   {line}"
        for branch in node.branches:
            below = indent + ("    " if branch is node.branches[-1] else "|   ")
            test = condition(branch, columns[node.column], most=12)
            yield from lines(branch.child, f"{indent}+-- {test}", below)

    scored = {nodes[position] for position in tree.working}
    leaves = "1 leaf" if tree.n_leaves == 1 else f"{tree.n_leaves:,} leaves"
    summary = f"A tree of depth {tree.depth} with {leaves}, split by {measure}."
    key = f"A remainder is the {criterion.impurity} left after a column's best split; * marks the choice."
    smoothed = [SMOOTHING] if tree.smoothing else []
    return "\n".join([summary, key, *smoothed, "", *lines(0, "All", "")])


def _contents(node: Node, classes: Sequence[str]) -> str:
    rows = counted(node.rows, "row")
    if not node.totals:
        return rows
    held = sorted((pair for pair in zip(node.totals, classes, strict=True) if pair[0]), key=lambda p: -p[0])
    parts = [f"{_printable(name)} {total:,.{0 if total.is_integer() else 2}f}" for total, name in held]
    if len(parts) > _SHOWN_CLASSES:
        parts[_SHOWN_CLASSES:] = [f"{len(parts) - _SHOWN_CLASSES} more"]
    return f"{rows} ({'' if node.weight == node.rows else 'by weight, '}{', '.join(parts)})"


def _working(node: Node, columns: Sequence[Column], measure: str | None) -> Iterator[str]:
    header = ["  column", "remainder", "gain", *([measure] if measure else [])]
    table = [header]
    for column, *figures in node.working:
        name = f"{'*' if column == node.column else ' '} {_printable(columns[column].name)}"
        table.append([name, *map(_figure, figures)][: len(header)])
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    for name, *cells in table:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _figure(number: float) -> str:
    """Three decimals, unless they would hide a small number or pad a large one."""
    if 1e-12 < abs(number) < 0.01:
        return f"{number:.3g}"
    return f"{number:,.{3 if abs(number) < 1000 else 0}f}"


def _exact(number: float) -> str:
    return repr(number).removesuffix(".0")


def _listed(names: Sequence[str], word: str) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} {word} {names[-1]}"


def _printable(text: str) -> str:
    """With line breaks and terminal codes spelled out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
