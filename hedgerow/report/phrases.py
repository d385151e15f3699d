"""Small pieces of the report's sentences."""

from collections.abc import Mapping
from typing import Any

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Figure
from hedgerow.text import spell_number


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
