"""Adverse reasons in SQL, for a lone model whose log-odds are a sum over its columns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from hedgerow.errors import InputError
from hedgerow.export.sql_columns import InputColumn
from hedgerow.export.sql_scores import Scores, summed
from hedgerow.learners.additive.model import AdditiveModel
from hedgerow.learners.linear.model import LinearModel
from hedgerow.learners.links import LINKS
from hedgerow.model.features import BOOLEAN_NAMES
from hedgerow.model.fitted import FittedModel
from hedgerow.model.reasons import ADVERSE_REASONS, NO_PUSH, check_adverse, reason_texts
from hedgerow.schemas.contract import Contract
from hedgerow.sql.dialects import joined
from hedgerow.sql.query import Columns, Query

_NEAR = 1e-6
"""Closer than this to the usual log-odds, the slope there stands in for a quotient of two tiny numbers."""


def has_reasons(model: FittedModel, contract: Contract, asked: bool) -> bool:
    """A linear model's SQL has them only once they are worded or asked for."""
    predictor = model.lone.predictor if model.lone and model.problem.positive is not None else None
    if asked and not isinstance(predictor, AdditiveModel | LinearModel):
        check_adverse(model)
        raise InputError(
            "SQL holds adverse reasons for a scorecard, an additive or a linear model. Set `search: "
            "{families: [scorecard, additive], select: simplest}` and run again, or use `predict --adverse`."
        )
    is_worded = any(column.reason for column in contract.columns.values())
    return isinstance(predictor, AdditiveModel) or (
        isinstance(predictor, LinearModel) and (asked or is_worded)
    )


class Reasons:
    def __init__(self, model: FittedModel, contract: Contract, scores: Scores) -> None:
        self._model, self._sql = model, scores.sql
        terms = defaultdict(list)
        for column, push in _pushes(model, scores):
            terms[model.features[column].source].append(push)
        numbered = list(enumerate(zip(model.sources, reason_texts(model, contract), strict=True), start=1))
        self._names = {at: name for at, (name, _) in numbered if name in terms}
        self._texts = {at: text for at, (_, text) in numbered if at in self._names}
        self._sign = "0 - ({})" if model.problem.favours_positive else "{}"
        self.pushes = {
            f"push{at}": self._sign.format(summed(terms[name])) for at, name in self._names.items()
        }
        """How far each column moves the log-odds of the unwanted class, from the features."""

    def values(self, inputs: Mapping[str, InputColumn], written: Columns) -> Columns:
        """Each column's value as text, from the typed columns and those that `as_written` kept."""
        return {f"value{at}": _spelled(inputs[name], written) for at, name in self._names.items()}

    def rank(self, query: Query, chance: str) -> Columns:
        """Adds steps for each rank, and gives the columns that users get. `chance` is the positive one."""
        sql = self._sql
        columns: Columns = {}
        query.extend("scale", {"scale": self._scale(chance)})
        left = {at: f"push{at}" for at in self._names}
        for rank in range(1, min(ADVERSE_REASONS, len(self._model.sources)) + 1):
            query.extend(f"top{rank}", {f"top{rank}": sql.largest([*left.values(), "0", "0"])})
            whens = " ".join(f"WHEN {push} = top{rank} THEN {at}" for at, push in left.items())
            weak = f"WHEN (top{rank} * scale > {sql.number(NO_PUSH)}) IS NOT TRUE THEN 0"
            query.extend(f"place{rank}", {f"place{rank}": f"CASE {weak} {whens} END"})
            columns |= {
                f"reason_{rank}": _pick(rank, {at: sql.text(text) for at, text in self._texts.items()}),
                f"value_{rank}": _pick(rank, {at: f"value{at}" for at in self._names}),
                f"contribution_{rank}": f"CASE WHEN place{rank} > 0 THEN top{rank} * scale END",
            }
            # Columns that share a text are used up together.
            places = ", ".join(f"place{earlier}" for earlier in range(1, rank + 1))
            for at, text in self._texts.items():
                same = (other for other, its_text in self._texts.items() if its_text == text)
                is_told = " OR ".join(f"{other} IN ({places})" for other in same)
                left[at] = f"CASE WHEN {is_told} THEN 0 ELSE push{at} END"
        return columns

    def _scale(self, chance: str) -> str:
        """What turns a move in the log-odds into one in the probability."""
        assert self._model.lone
        scores = self._model.lone.predictor.base_scores + np.array([[0], [-_NEAR], [_NEAR]])
        usual, below, above = self._model.output.apply(LINKS["logit"].outputs(scores))[:, 1]
        moved, number = self._sign.format(joined(list(self.pushes) or ["0"], "+")), self._sql.number
        return (
            f"CASE WHEN ABS({moved}) > {number(_NEAR)} THEN ({chance} - {number(usual)}) / ({moved}) "
            f"WHEN problem IS NULL THEN {number((above - below) / (2 * _NEAR))} END"
        )


def _pushes(model: FittedModel, scores: Scores) -> Iterator[tuple[int, str]]:
    predictor, number = model.members[0].predictor, scores.sql.number
    if isinstance(predictor, AdditiveModel):
        _, *effects = scores.additive(predictor, 0)
        yield from zip((curve.column for curve in predictor.curves), effects, strict=True)
    elif isinstance(predictor, LinearModel):
        _, *effects = scores.linear(predictor, 0)
        for column, (term, effect) in enumerate(zip(predictor.terms, effects, strict=True)):
            yield column, f"({effect} - {number(term.usual[0])})"


def _pick(rank: int, options: Mapping[int, str]) -> str:
    whens = " ".join(f"WHEN {at} THEN {option}" for at, option in options.items())
    return f"CASE place{rank} {whens} END" if whens else "CAST(NULL AS TEXT)"


def as_written(columns: Iterable[InputColumn]) -> Columns:
    """From the filled columns: the text of those that typing would make unreadable."""
    return {
        f"{one.alias}_text": one.alias for one in columns if one.contract.type not in ("number", "boolean")
    }


def _spelled(column: InputColumn, written: Columns) -> str:
    value = column.alias
    if f"{value}_text" in written:
        return f"{value}_text"
    if column.contract.type == "boolean":
        names = (f"WHEN {bit} THEN {column.sql.text(name)}" for bit, name in enumerate(BOOLEAN_NAMES))
        return f"CASE {value} {' '.join(names)} END"
    if column.contract.type == "number":
        return column.sql.number_as_text(value)
    return f"CAST({value} AS TEXT)"
