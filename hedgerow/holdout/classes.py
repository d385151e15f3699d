"""The problem that the later steps solve, told from the contract and the non-test labels alone."""

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.holdout.compatibility import RESPLIT
from hedgerow.holdout.periods import timing_of
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.problem import Input, Problem
from hedgerow.schemas.spec import TableSpec
from hedgerow.text import did_you_mean, quoted_list


def define_problem(
    labels: pd.Series, contract: Contract, spec: TableSpec, remembered: tuple[str, ...]
) -> Problem:
    if labels.nunique() < 2:
        keys = {
            "data.outcome_after": spec.data.outcome_after,
            "split.time": contract.time,
            "split.column": contract.part,
        }
        cause = " and ".join(key for key, value in keys.items() if value)
        raise InputError(
            f'Target "{contract.target}" is {quoted_list(labels.unique())} in every row that can be fitted'
            f"{cause and f' under {cause}'}, so there is nothing to learn. Check {cause or 'data.target'}, "
            "or add rows with another outcome."
        )
    is_classification = contract.task == "classification"
    if not is_classification and spec.data.positive is not None:
        raise InputError(
            f'data.positive needs two classes, but "{contract.target}" is read as a number '
            "to predict. Remove it, or set data.task: classification."
        )
    return Problem(
        task=contract.task,
        target=contract.target,
        classes=_classes(labels, spec, remembered) if is_classification else (),
        inputs=inputs_of(contract),
        weight=contract.weight,
        exposure=contract.exposure,
        **timing_of(contract, spec)._asdict(),
    )


def inputs_of(contract: Contract) -> tuple[Input, ...]:
    return tuple(
        Input(name=name, type=c.type, monotone=c.monotone, use=c.use) for name, c in contract.inputs.items()
    )


def spelled_as_before(rows: pd.DataFrame, target: str, remembered: tuple[str, ...]) -> pd.DataFrame:
    """A label in another case must not rename the columns that predictions come in."""
    if not remembered or rows[target].dtype != "category":
        return rows
    spelled = {name.casefold(): name for name in remembered}
    return rows.assign(
        **{target: rows[target].cat.rename_categories(lambda name: spelled.get(name.casefold(), name))}
    )


def _classes(labels: pd.Series, spec: TableSpec, remembered: tuple[str, ...]) -> tuple[str, ...]:
    counts = labels.value_counts()
    names = sorted(counts.index[counts > 0], key=_natural)
    strangers = [name for name in names if _natural(name) not in map(_natural, remembered)]
    if len(remembered) == 2 and strangers:
        raise InputError(
            f'Target "{labels.name}" had the classes {quoted_list(remembered)}, and now also has '
            f"{quoted_list(strangers)}. "
            f"List the real ones under data.columns.{labels.name}.values to quarantine the rest, "
            f"or {RESPLIT}."
        )
    if len(names) > 2:
        if spec.data.positive is not None:
            raise InputError(
                f'data.positive needs two classes, but "{labels.name}" has '
                f"{quoted_list(names)}. "
                f"Remove it, or list the two real classes under data.columns.{labels.name}.values."
            )
        return tuple(names)
    wanted = spec.data.positive
    if wanted is None:
        wanted = (
            remembered[1] if len(remembered) == 2 else min(reversed(names), key=lambda name: counts[name])
        )
    if _natural(wanted) not in map(_natural, names):
        raise InputError(
            f'data.positive "{wanted}" is not a class of "{labels.name}". {did_you_mean(wanted, names)}'
        )
    return tuple(sorted(names, key=lambda name: _natural(name) == _natural(wanted)))


def _natural(label: str) -> tuple[float, str]:
    """Sorts numbers by value and before words, and makes `1` and `1.0`, or `Bad` and `bad`, equal."""
    whole, _, fraction = label.removeprefix("-").partition(".")
    is_number = (whole + fraction).isdecimal() and (len(whole) == 1 or not whole.startswith("0"))
    return (float(label), "") if is_number else (float("inf"), label.strip().casefold())
