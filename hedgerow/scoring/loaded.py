"""The model as users hold it in Python."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd
from pandas.api.types import is_list_like

from hedgerow.errors import InputError
from hedgerow.families import FAMILIES
from hedgerow.features.scoring_rows import GivenTables, RelatedTables
from hedgerow.learners.metrics import METRICS
from hedgerow.model.explain_time import clock_of
from hedgerow.model.outputs import columns_read
from hedgerow.notebook import Shown
from hedgerow.scoring.chosen import ChosenModel
from hedgerow.scoring.scorer import Scorer
from hedgerow.summaries import spell_figure
from hedgerow.tables.plain_row import PlainRows
from hedgerow.text import quoted_list

if TYPE_CHECKING:
    from hedgerow.scoring.estimator import Classifier, Regressor

Rows = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | os.PathLike[str]


class Watching(Protocol):
    """Sees a scorer's rows go by, and refuses a broken batch as it ends."""

    def over(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]: ...

    def warnings(self) -> list[str]: ...


class Model(Shown):
    """A fitted model with its preprocessing. Make one with `hedgerow.load`."""

    def __init__(self, chosen: ChosenModel, watch: Callable[..., Watching] | None = None) -> None:
        """`watch` takes a scorer and `force`. A model's file has none, since it holds no training rows."""
        self._watch = watch
        self._chosen, self._fitted, self._contract = chosen, chosen.model, chosen.contract

    def __repr__(self) -> str:
        return f"<hedgerow model {self._fitted.digest[:12]} of {self._contract.target!r}>"

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that `predict` needs."""
        return tuple(self._contract.raw_columns(columns_read(self._fitted)))

    @property
    def classes(self) -> tuple[str, ...]:
        """The labels: of two, the positive one is second. Empty for regression."""
        return self._fitted.problem.classes

    def predict(
        self,
        data: Rows,
        reasons: int = 0,
        *,
        adverse: bool = False,
        interval: float | None = None,
        related: GivenTables | None = None,
        force: bool = False,
    ) -> pd.DataFrame:
        """One row for each row of a DataFrame, under its index, or of a file.

        A dict is one row, or columns if it holds lists; a list of dicts is rows.
        The columns are the id, `prediction`, `probability_<label>`, `undecided`, `problem` and `caution`,
        and then each row's `reasons` largest contributions. With policy rules there is also `rule`.
        `attrs["unseen"]` counts unknown categories by column, and
        `attrs["changed_form"]` tells of each column that is written otherwise than in training.
        `adverse` keeps the reasons that count against a row. `interval`, such as 0.9, adds `low` and `high`.
        `related` gives related tables by name, as DataFrames or paths. The others are read from the spec's
        sources as they are now, and `attrs["notes"]` then tells how many rows found a match.
        A batch that is clearly broken raises InputError. `force` scores it, and `attrs["warnings"]` tells
        what is wrong with it, as it does of lesser doubts.
        """
        if reasons < 0:
            raise InputError(f"reasons is {reasons}. Give how many to list for each row, or 0 for none.")
        tables = RelatedTables.of(self._contract, self._chosen.job, related)
        scorer = Scorer(self._fitted, self._contract, reasons, adverse, interval, related=tables)
        watch = None
        if isinstance(data, Mapping) and not adverse and self._plain and (row := self._plain.typed(data)):
            scores = scorer.plain_row(row)
        else:
            source = as_source(data)
            watch = self._watch(scorer, force=force) if self._watch else None
            chunks = scorer.chunks(source, Path.cwd())
            scores = pd.concat(watch.over(chunks) if watch else chunks, ignore_index=True)
            if isinstance(source, pd.DataFrame):
                scores.index = source.index
        if watch and watch.warnings():
            scores.attrs["warnings"] = watch.warnings()
        scores.attrs["unseen"] = dict(scorer.unseen)
        scores.attrs["changed_form"] = scorer.departures.by_column()
        if self._contract.related or clock_of(self._fitted):
            scores.attrs["notes"] = list(scorer.notes())
        return scores

    def estimator(self) -> "Classifier | Regressor":
        """The same model as a fitted scikit-learn estimator, which takes the table's own columns."""
        from hedgerow.scoring.estimator import Classifier, Regressor

        return (Classifier if self.classes else Regressor)(
            self,
            tuple(self._contract.raw_columns(dict.fromkeys([*self._contract.inputs, *self._fitted.sources]))),
        )

    @cached_property
    def _plain(self) -> PlainRows | None:
        """None where the model's columns must be computed or hold free text, or where it has rules."""
        if self._contract.where or set(self._fitted.sources) & set(self._contract.made):
            return None
        if self._fitted.output.rules or any(feature.kind == "words" for feature in self._fitted.features):
            return None
        known = {feature.source: feature.categories or () for feature in self._fitted.features}
        return PlainRows(self._contract, {name: known.get(name, ()) for name in self._fitted.sources})

    def _shown(self) -> tuple[str, Iterator[tuple[str, str]]]:
        return self._chosen.origin + (", the champion" if self._chosen.is_champion else ""), self._lines()

    def _lines(self) -> Iterator[tuple[str, str]]:
        from hedgerow.model.explain import describe_prediction

        yield "Task", describe_prediction(self._fitted)
        for member in self._fitted.members:
            weight = "" if self._fitted.lone else f", at weight {member.weight:.3f}"
            yield "Model", FAMILIES[member.family].outline(member.predictor) + weight
        yield "Columns", quoted_list(self.columns, most=50)
        if (record := self._chosen.record) and record.test and record.resolved:
            metric = record.resolved.metric
            yield "Test", f"{METRICS[metric].label} {spell_figure(record.test.metrics[metric])}"


def as_source(data: Rows) -> pd.DataFrame | str:
    """A table, or the path of one."""
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if isinstance(data, pd.Series):
        return pd.DataFrame([data.to_dict()], index=None if data.name is None else [data.name])
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data) if any(map(is_list_like, data.values())) else [dict(data)])
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The dict is not a table ({error}). Give one value for each column, or lists of one length."
            ) from None
    if isinstance(data, Sequence) and all(isinstance(row, Mapping) for row in data):
        return pd.DataFrame([dict(row) for row in data if isinstance(row, Mapping)])
    raise InputError(
        f"predict takes a pandas DataFrame, a dict, a list of dicts or a path, not {type(data).__name__}."
    )
