"""Figures as people read them."""

from hedgerow.schemas.evaluation import Figure


def spell_number(value: float | None) -> str:
    """
    >>> [spell_number(value) for value in (0.77123, 27287.4, 36.277, 0.000123, None)]
    ['0.771', '27,287', '36.28', '0.000123', '-']
    """
    if value is None:
        return "-"
    size = abs(value)
    if size >= 1e15 or 0 < size < 0.01:
        return f"{value:.3g}"
    return f"{value:,.{0 if size >= 1_000 else 1 if size >= 100 else 2 if size >= 10 else 3}f}"


def spell_figure(figure: Figure) -> str:
    """
    >>> spell_figure(Figure(value=0.77, low=0.7, high=0.83, baseline=0.5))
    '0.770 (95% interval 0.700 to 0.830; a constant scores 0.500)'
    """
    if figure.value is None:
        return f"undefined. {figure.reason or ''}".strip()
    interval = f"95% interval {spell_number(figure.low)} to {spell_number(figure.high)}"
    facts = [interval if figure.low is not None else f"no interval: {(figure.reason or '').rstrip('.')}"]
    if figure.baseline is not None:
        facts.append(f"a constant scores {spell_number(figure.baseline)}")
    return f"{spell_number(figure.value)} ({'; '.join(facts)})"
