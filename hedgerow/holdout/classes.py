"""The problem that the later steps solve, told from the contract and the non-test labels alone."""

import pandas as pd

from hedgerow.errors import InputError
from hedgerow.holdout.compatibility import RESPLIT
from hedgerow.holdout.periods import timing_of
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.problem import Input, Problem, label_key
from hedgerow.schemas.spec import TableSpec
from hedgerow.tables.bins import declared_edges, declared_groups
from hedgerow.text import FALSE_SPELLINGS, TRUE_SPELLINGS, did_you_mean, quoted_list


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
        Input(
            name=name,
            type=column.type,
            monotone=column.monotone,
            use=column.use,
            edges=declared_edges(name, column),
            groups=declared_groups(name, column),
        )
        for name, column in contract.inputs.items()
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
    names = sorted(counts.index[counts > 0], key=label_key)
    strangers = [name for name in names if label_key(name) not in map(label_key, remembered)]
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
    if wanted is None and spec.data.outcome:  # The spec asks whether something is so.
        wanted = next((name for name in names if name.casefold() == "true"), None)
    if wanted is None:
        rarer = min(reversed(names), key=lambda name: counts[name])
        wanted = remembered[1] if len(remembered) == 2 else _affirmative(names) or rarer
    if label_key(wanted) not in map(label_key, names):
        raise InputError(
            f'data.positive "{wanted}" is not a class of "{labels.name}". {did_you_mean(wanted, names)}'
        )
    return tuple(sorted(names, key=lambda name: label_key(name) == label_key(wanted)))


def _affirmative(names: list[str]) -> str | None:
    """Of two labels that say no and yes, the yes.

    >>> [_affirmative(pair) for pair in (["0", "1.0"], ["-1", "1"], ["No", "Yes"], ["1", "2"])]
    ['1.0', '1', 'Yes', None]
    """
    no, yes = (
        [name for name in names if label_key(name) in map(label_key, spellings)]
        for spellings in (("0", "-1", *FALSE_SPELLINGS), ("1", *TRUE_SPELLINGS))
    )
    return yes[0] if no and yes else None
