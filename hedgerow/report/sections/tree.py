"""A decision tree, drawn, with the working of each split that is shown."""

from collections.abc import Iterator, Sequence

from hedgerow.errors import counted
from hedgerow.learners.examples import Column
from hedgerow.learners.trees.criteria import CRITERIA
from hedgerow.learners.trees.explain import condition, verdict
from hedgerow.learners.trees.tree import Node, Tree
from hedgerow.report.blocks import Block, Diagram, Table, Tone, Twig
from hedgerow.report.plots import TONES, side_by_side
from hedgerow.report.words import percent, sentences
from hedgerow.schemas.spelling import spell_number

_MOST_LEVELS = 3
_MOST_NODES = 24
_MOST_WORKINGS = 8
_MOST_LEAVES = 100
_NAMED_CATEGORIES = 4


def tree_blocks(title: str, tree: Tree, columns: Sequence[Column], classes: Sequence[str]) -> Iterator[Block]:
    nodes, conditions = tree.nodes, {0: "All rows"}
    opened = _opened(nodes)
    numbers = {at: number for number, at in enumerate(opened[:_MOST_WORKINGS], start=1)}
    commonest = sorted(range(len(classes)), key=lambda k: -nodes[0].totals[k])[:TONES]
    tones: dict[int, Tone] = {k: tone for tone, k in enumerate(sorted(commonest))}
    paths: dict[int, list[str]] = {0: []}
    for at, node in enumerate(nodes):
        for branch in node.branches:
            assert node.column is not None
            conditions[branch.child] = condition(branch, columns[node.column], most=_NAMED_CATEGORIES)
            paths[branch.child] = [*paths[at], conditions[branch.child]]

    def twig(at: int) -> Twig:
        node = nodes[at]
        shares = [(classes[k], node.totals[k], f"{node.totals[k]:,.6g}", tone) for k, tone in tones.items()]
        rest = sum(total for k, total in enumerate(node.totals) if k not in tones)
        outcome = verdict(node, classes)
        if node.column is not None:
            outcome = f"{'Splits' if at in opened else 'Splits further,'} on {columns[node.column].name}"
        return Twig(
            condition=conditions[at],
            rows=counted(node.rows, "row") + _summary(node, classes),
            shares=side_by_side([*shares, ("other classes", rest, f"{rest:,.6g}", "muted")]),
            outcome=outcome,
            is_leaf=node.column is None,
            split=numbers.get(at),
            children=[twig(branch.child) for branch in node.branches if at in opened],
        )

    is_whole = len(opened) == len(nodes) - tree.n_leaves
    root = nodes[0].column
    yield Diagram(
        title=title,
        root=twig(0),
        legend=[(classes[k], tone) for k, tone in tones.items()],
        caption=sentences(
            "No split was worth making, so every row gets the same prediction."
            if root is None
            else f'The first question is about "{columns[root].name}". A row follows the conditions that it '
            "meets, and the leaf that it reaches gives the prediction.",
            "A leaf's prediction is smoothed towards its parent's." if tree.smoothing and opened else "",
            ""
            if is_whole
            else f"This is the top of a tree of depth {tree.depth}; `hedgerow explain` prints more.",
        ),
    )
    for at, number in numbers.items():
        yield _working(f"Split {number}: {conditions[at]}", nodes[at], tree, at in tree.working, columns)
    if not is_whole:
        yield _leaves(nodes, paths, classes)


def _opened(nodes: Sequence[Node]) -> list[int]:
    """The splits whose branches are drawn: level by level, while there is room."""
    drawn, opened = [0], []
    for at in drawn:
        node = nodes[at]
        if (
            node.branches
            and node.depth < _MOST_LEVELS
            and (at == 0 or len(drawn) + len(node.branches) <= _MOST_NODES)
        ):
            opened.append(at)
            drawn.extend(branch.child for branch in node.branches)
    return opened


def _summary(node: Node, classes: Sequence[str]) -> str:
    if len(classes) == 2:
        return f", {percent(node.totals[1] / (sum(node.totals) or 1))} {classes[1]}"
    return f", about {spell_number(node.value[0])}" if node.branches and not classes else ""


def _working(title: str, node: Node, tree: Tree, is_kept: bool, columns: Sequence[Column]) -> Table:
    criterion = CRITERIA[tree.criterion]
    header = ["Column", "Remainder", "Gain"]
    if criterion.score is not None and is_kept:
        header.append(tree.criterion.replace("_", " ").capitalize())
    lines = sorted(node.working, key=lambda line: (line.column != node.column, -line.score))
    return Table(
        title=title,
        wide=False,
        header=header,
        align="lrrr"[: len(header)],
        rows=[
            [columns[column].name, *map(spell_number, figures)][: len(header)] for column, *figures in lines
        ],
        marked=[0],
        shown=4,
        caption=f"These {counted(node.rows, 'row')} have {criterion.impurity} {spell_number(node.impurity)}. The "
        f"chosen split leaves {spell_number(lines[0].remainder)}, a gain of {spell_number(lines[0].gain)}.",
    )


def _leaves(nodes: Sequence[Node], paths: dict[int, list[str]], classes: Sequence[str]) -> Table:
    leaves = sorted(
        (at for at, node in enumerate(nodes) if not node.branches), key=lambda at: -nodes[at].rows
    )
    shown = leaves[:_MOST_LEAVES]
    held = sum(nodes[at].rows for at in shown) / nodes[0].rows
    return Table(
        title="The leaves as rules",
        header=["Conditions", "Rows", "Prediction"],
        align="lrl",
        rows=[["; ".join(paths[at]), f"{nodes[at].rows:,}", verdict(nodes[at], classes)] for at in shown],
        shown=5,
        caption=f"The largest come first: {len(shown):,} of {len(leaves):,} leaves, with {percent(held)} of the rows.",
    )
