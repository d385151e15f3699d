"""How unequally the segments are decided, and where that is a matter of fairness."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hedgerow.schemas.evaluation import SHARE_RATIOS, Breakdown, Breakdowns, Figure, Segment
from hedgerow.schemas.run import Resolved
from hedgerow.text import name_pieces, percent, sentences

_FOUR_FIFTHS = 0.8
_PROTECTED = re.compile(
    r"sex|gender|(fe)?male|wom[ae]n|race|racial|ethnic\w*|hispanic|minority|religio\w+|nationality|citizen\w*"
    r"|foreign|immigra\w+|marital|married|pregnan\w+|disab\w+|veteran|orientation|protected|birth\w*|dob|born"
)
_THINGS = {"account", "loan", "file", "credit", "vehicle", "car", "building", "house", "property", "policy"}
"""Whose age is no person's."""
_SEXES = ({"male", "female"}, {"m", "f"}, {"man", "woman"}, {"men", "women"})


class _Gap(NamedTuple):
    ratio: float
    high: float
    text: str
    label: str


def marks_people(breakdown: Breakdown) -> bool:
    """Whether its name or its values are those of a group that the law commonly protects."""
    pieces, values = set(name_pieces(breakdown.column)), {one.name.casefold() for one in breakdown.segments}
    is_named = any(map(_PROTECTED.fullmatch, pieces)) or ("age" in pieces and not pieces & _THINGS)
    return is_named or any(pair <= values and len(values) <= 4 for pair in _SEXES)


def widest_gap(found: Breakdowns | None, resolved: Resolved) -> str | None:
    """For the first screen: the protected group that is furthest behind, if it clearly is."""
    gaps = [
        (gap.ratio, sentences(f'By "{one.column}", {gap.text}', _verdict(gap, resolved)))
        for one in (found.columns if found else ())
        for gap in _gaps(one, resolved)
        if gap.ratio < _FOUR_FIFTHS and gap.high < 1 and marks_people(one)
    ]
    return min(gaps)[1] if gaps else None


def disparity(breakdown: Breakdown, resolved: Resolved) -> Iterator[str]:
    """A risk grade's segments are meant to differ, so only people's are held to the four-fifths rule."""
    for gap in _gaps(breakdown, resolved):
        yield gap.text
        if gap.ratio < _FOUR_FIFTHS and marks_people(breakdown):
            yield _verdict(gap, resolved)


def _verdict(gap: _Gap, resolved: Resolved) -> str:
    sureness = (
        "and so is its whole interval" if gap.high < _FOUR_FIFTHS else "though its interval reaches above"
    )
    below = f"is below the common four-fifths rule of thumb, {sureness}."
    if resolved.favourable:
        return f"That {below}"
    return f'If "{gap.label}" is what a person would want (decision.favourable), that {below}'


def _gaps(breakdown: Breakdown, resolved: Resolved) -> Iterator[_Gap]:
    """For the favourable class, or else for each: the segment that is given it least, against the most."""
    judged = [one for one in breakdown.segments if not one.is_small]
    for position, (key, label) in enumerate(zip(SHARE_RATIOS, resolved.classes, strict=False)):
        ratios = [(one.figures.get(key, Figure()), one) for one in judged]
        behind = [(f.value, f.high, one) for f, one in ratios if f.value is not None and f.high is not None]
        if not behind:
            continue
        ratio, high, least = min(behind, key=lambda entry: entry[0])
        most = max((one for one in judged if one is not least), key=lambda one: _given(one, position))
        text = (
            f'{percent(_given(least, position))} of "{least.name}" are predicted "{label}", against '
            f'{percent(_given(most, position))} of "{most.name}": a ratio of {ratio:.2f}.'
        )
        yield _Gap(ratio, high, text, label)


def _given(segment: Segment, position: int) -> float:
    flagged = segment.figures["flag_share"].value or 0
    return flagged if position else 1 - flagged
