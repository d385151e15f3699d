"""The winner: what it is made of, what it leans on, and its coefficients."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import singledispatch

import numpy as np

from hedgerow.families import FAMILIES
from hedgerow.learners.additive.model import AdditiveModel
from hedgerow.learners.additive.scorecard import Scorecard
from hedgerow.learners.interface import Column, Predictor
from hedgerow.learners.linear.model import CategoryTerm, LinearModel, Scores
from hedgerow.learners.metrics import METRICS
from hedgerow.learners.trees.tree import Tree
from hedgerow.model.explain import importance_in, working
from hedgerow.model.explain_time import describe_time
from hedgerow.model.fitted import FittedModel
from hedgerow.report.blocks import Bars, Block, Code, Section, Table, Tones
from hedgerow.report.evidence import Evidence
from hedgerow.report.phrases import spell_settings
from hedgerow.report.plots import bars
from hedgerow.report.sections.effects import card_blocks, curve_blocks, effect_blocks
from hedgerow.report.sections.tree import TreeDrawing
from hedgerow.schemas.search_result import Importance, SearchSummary
from hedgerow.text import counted, percent, sentences, spell_amount

_MOST_BARS = 12
_MOST_TERMS = 300
_MOST_CLASSES = 8


def model_section(evidence: Evidence, tones: Tones) -> Section:
    search, readable = evidence.search, _readable_part(evidence)
    measured = importance_in(readable, search) if readable else search.importance
    # A scorecard's table is each column's whole effect.
    is_card = readable and isinstance(readable.members[0].predictor, Scorecard)
    blocks: list[Block] = [
        *_importance(measured, search.metric),
        *effect_blocks(() if is_card else evidence.diagnosis.effects, tones),
        _members(search),
    ]
    if readable:
        blocks += _drawn(readable, [one.column for one in measured], tones)
    lead = (
        f"{evidence.description} It was fitted on {counted((evidence.last_fit or evidence.fit).rows, 'row')}."
    )
    return Section(title="Model", lead=lead, blocks=blocks)


@dataclass(frozen=True)
class Drawing:
    """What is known around a member that is drawn."""

    model: FittedModel
    share: str
    """For its title: its part of a blend, or no text."""
    ranking: Sequence[str]
    """The table's columns, the most important first."""
    tones: Tones

    @property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.model.features]


@singledispatch
def blocks_of(predictor: Predictor, drawing: Drawing) -> Iterable[Block]:
    """A predictor with no drawing of its own is shown as `explain` prints it."""
    return [Code(title=f"The model{drawing.share}", text=working(predictor, drawing.model, None))]


@blocks_of.register
def _tree_blocks(tree: Tree, drawing: Drawing) -> Iterable[Block]:
    classes, cutoff = drawing.model.problem.classes, None if drawing.share else drawing.model.cutoff
    return TreeDrawing(tree, drawing.columns, classes, cutoff, drawing.tones).blocks(
        f"The tree{drawing.share}"
    )


@blocks_of.register
def _linear_blocks(linear: LinearModel, drawing: Drawing) -> Iterable[Block]:
    ranking, model = drawing.ranking, drawing.model
    places = [ranking.index(f.source) if f.source in ranking else len(ranking) for f in model.features]
    whole = "what the trend leaves" if model.trend else "the prediction"
    yield _coefficients(
        f"Coefficients{drawing.share}", linear, drawing.columns, model.problem.classes, places, whole
    )


@blocks_of.register
def _additive_blocks(additive: AdditiveModel, drawing: Drawing) -> Iterable[Block]:
    return curve_blocks(additive, drawing.model, drawing.share, drawing.tones)


@blocks_of.register
def _scorecard_blocks(card: Scorecard, drawing: Drawing) -> Iterable[Block]:
    return card_blocks(card, drawing.model)


def _readable_part(evidence: Evidence) -> FittedModel | None:
    """The other members are too large to draw, and slow to load."""
    drawn = {one.family for one in evidence.search.winner.members if FAMILIES[one.family].abilities.readable}
    if not drawn:
        return None
    stored = json.loads(evidence.paths["model"].read_bytes())["model"]
    return FittedModel.from_json(stored | {"members": [m for m in stored["members"] if m["family"] in drawn]})


def _drawn(model: FittedModel, ranking: Sequence[str], tones: Tones) -> Iterator[Block]:
    if lines := list(describe_time(model)):
        rest = "What follows models only what the trend leaves." if model.trend else ""
        yield Code(title="How it reads time", text="\n".join(lines), caption=rest, wide=True)
    for member in model.members:
        share = "" if member.weight == 1 else f" ({percent(member.weight)} of the blend)"
        yield from blocks_of(member.predictor, Drawing(model, share, ranking, tones))


def _members(summary: SearchSummary) -> Table:
    members = summary.winner.members
    return Table(
        title="Members of the blend" if len(members) > 1 else "Settings",
        header=["Family", "Weight", "Settings"],
        align="lrl",
        rows=[[m.family, percent(m.weight), spell_settings(m.settings)] for m in members],
        caption="The prediction is the weighted mean of the members' predictions."
        if len(members) > 1
        else "",
    )


def _importance(measured: Sequence[Importance], metric: str) -> Iterator[Bars]:
    if not measured:
        return
    shown, label = measured[:_MOST_BARS], METRICS[metric].label
    top = shown[0]
    # One number of decimals for all, so that they can be compared down the column.
    decimals = max(0, 2 - Decimal(top.value).adjusted())
    form = f"z,.{decimals}f" if decimals <= 6 else ".3g"
    caption = f"Shuffling any one column on held-out rows leaves {label} no worse."
    if top.value > 0:
        caption = (
            f'The model leans most on "{top.column}": shuffling it on held-out rows makes {label} worse by '
            f"{top.value:{form}}. Columns that say the same thing hide each other's importance."
        )
    if len(measured) > len(shown):
        caption += f" These are the first {len(shown)} of {len(measured)} measured."
    entries = [(one.column, one.value, format(one.value, form), 0) for one in shown]
    yield bars("Importance on validation rows", entries, caption).model_copy(update={"wide": True})


def _coefficients(
    title: str,
    model: LinearModel,
    columns: Sequence[Column],
    classes: Sequence[str],
    places: Sequence[int],
    whole: str,
) -> Table:
    """`places` ranks the columns by importance. `whole` says what a regression gives."""
    terms: list[tuple[str, str, Scores]] = [("Intercept", "every row", model.intercept)]
    for at in sorted(range(len(columns)), key=places.__getitem__):
        column, term = columns[at], model.terms[at]
        if isinstance(term, CategoryTerm):
            named = zip(column.categories or (), term.categories, strict=True)
            terms += [(column.name, f"is {category}", effect) for category, effect in named]
            if any(term.unseen):
                terms.append((column.name, "is any other", term.unseen))
        else:
            step = "unit" if term.unit == 1 else f"{term.unit:,.0f}"
            terms.append((column.name, f"for each {step}", tuple(slope * term.unit for slope in term.slope)))
        if not np.allclose(term.missing, term.usual, rtol=1e-3, atol=0):
            terms.append((column.name, "is missing", term.missing))
    heads, total = ["Coefficient"], f'the log-odds of "{classes[-1]}"' if classes else whole
    if len(classes) > 2:
        heads, total = list(classes[:_MOST_CLASSES]), "each class's score; the highest is the likeliest"
    if model.log:
        heads, total = (
            ["Coefficient", "Relativity"],
            f"the logarithm of {whole}, so relativities multiply",
        )
    is_cut = len(terms) > _MOST_TERMS or len(classes) > _MOST_CLASSES
    return Table(
        title=title,
        header=["Column", "Applies", *heads],
        align="ll" + "r" * len(heads),
        rows=[
            [
                name,
                when,
                *map(_signed, scores[: len(heads)]),
                *([spell_amount(np.exp(min(scores[0], 300)), 4)] if model.log else []),
            ]
            for name, when, scores in terms[:_MOST_TERMS]
        ],
        shown=12,
        caption=sentences(
            f"The lines that apply to a row add up to {total}.",
            "Numbers keep their own units, so size is not importance.",
            f"There are {len(terms) * len(model.intercept):,} in all, which `hedgerow explain` prints."
            if is_cut
            else "",
        ),
    )


def _signed(value: float) -> str:
    """
    >>> [_signed(value) for value in (0.02512345, -27287.4, -0.0)]
    ['+0.02512', '-27,287', '0']
    """
    return format(value, "+,.0f" if 1_000 <= abs(value) < 1e15 else "+#.4g") if value else "0"
