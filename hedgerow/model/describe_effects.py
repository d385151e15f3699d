"""A column's effect in words and figures, for the report and for `explain`."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from hedgerow.schemas.diagnosis import Effect, EffectPoint
from hedgerow.text import spell_number

METHOD = "Each figure is the mean prediction if every row had that value and kept its others."
_WIGGLE = 0.1
"""A move against the trend of less than this share of the whole range is not a change of direction."""


def spell_output(effect: Effect, value: float) -> str:
    return f"{value:.1%}" if effect.classes else spell_number(value)


def in_words(effect: Effect) -> str:
    """Of many classes, it speaks of the one that moves most."""
    at = max(range(len(effect.points[0].outputs)), key=lambda k: _range(effect.points, k))
    subject = f'The probability of "{effect.classes[at]}"' if effect.classes else "The prediction"
    if not _range(effect.points, at):
        return f'{subject} is the same on average at every value of "{effect.column}" that was tried.'

    def said(point: EffectPoint, word: str = "at") -> str:
        return f"{spell_output(effect, point.outputs[at])} {word} {point.label}"

    line = [point for point in effect.points if point.position is not None]
    if len(line) < 2 or not _range(line, at):
        low, *_, high = sorted(effect.points, key=lambda point: point.outputs[at])
        return f"{subject} runs from {said(low, 'where it is')} to {said(high, 'where it is')}."
    low, *_, high = sorted(line, key=lambda point: point.outputs[at])
    moves = [after.outputs[at] - before.outputs[at] for before, after in pairwise(line)]
    up, down = sum(move for move in moves if move > 0), -sum(move for move in moves if move < 0)
    if min(up, down) > _WIGGLE * _range(line, at):
        course = f'moves both ways with "{effect.column}", between {said(low)} and {said(high)}'
    else:
        verb = "rises" if up > down else "falls"
        course = f'{verb} with "{effect.column}", from {said(line[0])} to {said(line[-1])}'
    gaps = [point for point in effect.points if point.position is None]
    return f"{subject} {course}" + "".join(f", and is {said(gap, 'where it is')}" for gap in gaps) + "."


def effect_lines(effects: Sequence[Effect]) -> Iterator[str]:
    if effects:
        yield f"What each column does. {METHOD}"
    for effect in effects:
        yield f"\n{effect.column}: {in_words(effect)}"
        table = [["value", "rows", *(effect.classes or ["prediction"])]]
        for point in effect.points:
            table.append(
                [point.label, f"{point.share:.0%}", *(spell_output(effect, v) for v in point.outputs)]
            )
        widths = [min(max(map(len, cells)), 40) for cells in zip(*table, strict=True)]
        for label, *cells in table:
            yield "  " + "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])


def _range(points: Sequence[EffectPoint], at: int) -> float:
    values = [point.outputs[at] for point in points]
    return max(values) - min(values)
