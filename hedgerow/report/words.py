"""Small pieces of the report's sentences."""

from collections.abc import Iterable, Mapping
from typing import Any

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Figure
from hedgerow.schemas.spelling import spell_number

FAMILY_NAMES = {"tree": "tree", "linear": "linear model", "boosted": "boosted model"}


def percent(share: float) -> str:
    """Never 0% for something, nor 100% for less than everything.

    >>> [percent(share) for share in (0, 0.00001, 0.034, 0.5, 0.9999, 1)]
    ['0%', '<0.1%', '3.4%', '50%', '>99.9%', '100%']
    """
    edge = min(share, 1 - share)
    if 1e-9 < edge < 0.001:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 1e-9 < edge < 0.1 else f"{share:.0%}"


def listed(items: Iterable[str]) -> str:
    """
    >>> listed("abc"), listed("a")
    ('a, b and c', 'a')
    """
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def interval(figure: Figure) -> str:
    return "-" if figure.low is None else f"{spell_number(figure.low)} to {spell_number(figure.high)}"


def direction(metric: str) -> str:
    return f"{'higher' if METRICS[metric].higher_is_better else 'lower'} is better"


def axis_label(metric: str) -> str:
    return f"{METRICS[metric].label}, {direction(metric)}"


def spell_settings(settings: Mapping[str, Any]) -> str:
    """By the spec's keys, which the docs explain.

    >>> spell_settings({"l2": 1.0, "loss": None, "schedule": {"kind": "step", "gamma": 0.5}})
    'l2=1, schedule=(kind=step, gamma=0.5)'
    """
    return ", ".join(f"{key}={_setting(value)}" for key, value in settings.items() if value is not None)


def _setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"({spell_settings(value)})"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
