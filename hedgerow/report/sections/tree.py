"""A decision tree, drawn, with the working of each split that is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from hedgerow.learners.interface import Column
from hedgerow.learners.trees.criteria import CRITERIA
from hedgerow.learners.trees.explain import SMOOTHING, condition, smoothed_sum, verdict
from hedgerow.learners.trees.tree import Branch, Node, Tree
from hedgerow.report.blocks import Block, Diagram, Table, Tone, Tones, Twig
from hedgerow.report.plots import side_by_side
from hedgerow.text import counted, percent, sentences, spell_number

_MOST_LEVELS = 3
_MOST_NODES = 24
_MOST_LEAVES = 100
_NAMED_CATEGORIES = 4


@dataclass(frozen=True)
class TreeDrawing:
    tree: Tree
    columns: Sequence[Column]
    classes: Sequence[str]
    cutoff: float | None
    """None in a blend, where a leaf decides nothing by itself."""
    tones: Tones

    def blocks(self, title: str) -> Iterator[Block]:
        tree = self.tree
        is_whole = len(self._numbers) == len(tree.nodes) - tree.n_leaves
        caption = "No split was worth making, so every row gets the same prediction."
        if self._numbers:
            caption = sentences(
                f'The first question is about "{self._asked(tree.nodes[0]).name}". A row follows the answers '
                "that fit it, and the leaf that it reaches gives the prediction.",
                SMOOTHING.replace("\n", " ") if tree.smoothing else "",
                "" if is_whole else f"This is the top of a tree of depth {tree.depth}.",
            )
        legend = [(self.classes[k], tone) for k, tone in self._tones.items()]
        if len(legend) < len(self.classes):
            legend.append(("others", "muted"))
        yield Diagram(title=title, root=self._twig(0, "All rows"), legend=legend, caption=caption)
        if self._numbers:
            yield self._working()
        if not is_whole:
            yield self._leaves()

    @cached_property
    def _numbers(self) -> dict[int, int]:
        """The splits whose branches are drawn, numbered level by level while there is room."""
        drawn, numbers = [0], dict[int, int]()
        for at in drawn:
            node = self.tree.nodes[at]
            has_room = node.depth < _MOST_LEVELS and len(drawn) + len(node.branches) <= _MOST_NODES
            if node.branches and (has_room or at == 0):
                numbers[at] = len(numbers) + 1
                drawn.extend(branch.child for branch in node.branches)
        return numbers

    @cached_property
    def _tones(self) -> dict[int, Tone]:
        """By position, for the classes that have a colour of their own."""
        tones = [self.tones[name] for name in self.classes]
        return {k: tone for k, tone in enumerate(tones) if tone != "muted" or len(tones) == 2}

    def _asked(self, node: Node) -> Column:
        assert node.column is not None
        return self.columns[node.column]

    def _twig(self, at: int, answer: str) -> Twig:
        node, rows = self.tree.nodes[at], counted(self.tree.nodes[at].rows, "row")
        totals = [(self.classes[k], node.totals[k], tone) for k, tone in self._tones.items()]
        totals.append(("others", sum(n for k, n in enumerate(node.totals) if k not in self._tones), "muted"))
        if len(self.classes) == 2:
            rows += f", {percent(node.totals[1] / (sum(node.totals) or 1))} {self.classes[1]}"
        elif node.branches and not self.classes:
            rows += f", about {spell_number(node.value[0])}"

        def child(branch: Branch) -> Twig:
            unnamed = replace(self._asked(node), name="")
            return self._twig(branch.child, condition(branch, unnamed, _NAMED_CATEGORIES).strip())

        if at in self._numbers:
            outcome = self._asked(node).name
        else:
            outcome = (
                f"Splits further, on {self._asked(node).name}" if node.branches else self._prediction(at)
            )
        return Twig(
            condition=answer,
            rows=rows,
            shares=side_by_side([(name, total, f"{total:,.10g}", tone) for name, total, tone in totals]),
            outcome=outcome,
            working=self._sum(at),
            is_leaf=not node.branches,
            split=self._numbers.get(at),
            children=[child(branch) for branch in node.branches if at in self._numbers],
        )

    def _output(self, leaf: Node) -> int:
        """The class whose probability is shown."""
        return 1 if len(self.classes) == 2 and self.cutoff != 0.5 else leaf.value.index(max(leaf.value))

    def _sum(self, at: int) -> str:
        node = self.tree.nodes[at]
        return smoothed_sum(self.tree, at, self._output(node), self.classes) if self.tree.smoothing else ""

    def _prediction(self, at: int) -> str:
        leaf = self.tree.nodes[at]
        if len(self.classes) != 2 or self.cutoff == 0.5:
            return verdict(leaf, self.classes)
        chance = f"probability of {self.classes[1]} {leaf.value[1]:.3f}"
        return chance if self.cutoff is None else f"{self.classes[leaf.value[1] > self.cutoff]}; {chance}"

    def _working(self) -> Table:
        tree, criterion = self.tree, CRITERIA[self.tree.criterion]
        impurity = criterion.impurity[0].upper() + criterion.impurity[1:]
        header = ["Split", "Rows", impurity, "Column", "Remainder", "Gain"]
        if criterion.score is not None:
            header.append(tree.criterion.replace("_", " ").capitalize())
        rows: list[list[str]] = []
        chosen = []
        for at, number in self._numbers.items():
            node = tree.nodes[at]
            chosen.append(len(rows))
            start = [str(number), f"{node.rows:,}", spell_number(node.impurity)]
            for line in sorted(node.working, key=lambda line: (line.column != node.column, -line.score)):
                figures = line.remainder, line.gain, line.score if at in tree.working else None
                rows.append(
                    [*start, self.columns[line.column].name, *map(spell_number, figures)][: len(header)]
                )
                start = ["", "", ""]
        root = tree.nodes[0]
        return Table(
            title="The working",
            header=header,
            align="rrrlrrr"[: len(header)],
            rows=rows,
            marked=chosen,
            shown=len(root.working) if len(rows) > 12 else 12,
            caption=f"The remainder is the {criterion.impurity} left after a column's best split; the gain "
            f'is what it removes. Marked columns were chosen: first "{self._asked(root).name}", '
            f"which takes {rows[0][2]} down to {rows[0][4]}.",
        )

    def _leaves(self) -> Table:
        nodes = self.tree.nodes
        way_in = {branch.child: (at, branch) for at, node in enumerate(nodes) for branch in node.branches}

        def path(at: int) -> list[str]:
            if at == 0:
                return []
            parent, branch = way_in[at]
            return [*path(parent), condition(branch, self._asked(nodes[parent]), _NAMED_CATEGORIES)]

        leaves = sorted((at for at in way_in if not nodes[at].branches), key=lambda at: -nodes[at].rows)
        shown = leaves[:_MOST_LEAVES]
        held = percent(sum(nodes[at].rows for at in shown) / nodes[0].rows)
        return Table(
            title="The leaves as rules",
            header=["Rows", "Prediction", "Conditions"],
            align="rll",
            rows=[
                [f"{nodes[at].rows:,}", sentences(self._prediction(at), self._sum(at)), "; ".join(path(at))]
                for at in shown
            ],
            shown=5,
            caption=f"All {len(leaves):,} leaves, the largest first."
            if shown == leaves
            else f"The largest {len(shown)} of {len(leaves):,} leaves, which hold {held} of the rows. "
            "`hedgerow explain` prints the tree.",
        )
