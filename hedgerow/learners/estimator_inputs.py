"""What the scikit-learn estimators are given: tables of any kind, and parameters with declared ranges."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, TypeAdapter, ValidationError
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hedgerow.learners.interface import UNSEEN, Column, Examples, Floats, Predictor

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class TableEstimator(BaseEstimator, ABC):  # type: ignore[misc]
    """An estimator that only has to say how it fits a `Predictor`.

    A DataFrame's text, category and boolean columns are categories. NaN is a missing value.
    """

    @abstractmethod
    def _fit_examples(self, examples: Examples) -> Predictor:
        """Weights come as given, so 2 counts a row twice; rows of weight 0 are already left out."""

    @abstractmethod
    def _learn_target(self, y: NDArray[Any]) -> tuple[Floats, int]:
        """The target as numbers, and the number of classes."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns `columns_` and `model_`."""
        table = _as_table(X)
        validate_data(self, table, y, skip_check_array=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(table, y)
        target, n_classes = self._learn_target(y)
        weight = _weights(sample_weight, len(target))
        counted = weight > 0
        table = pd.DataFrame(table, copy=False)
        if not counted.all():
            table, target, weight = table[counted], target[counted], weight[counted]
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(table.shape[1])])
        self.columns_ = tuple(_column(name, table.iloc[:, place]) for place, name in enumerate(names))
        examples = Examples(self.columns_, _encode(table, self.columns_), target, weight, n_classes)
        self.model_ = self._fit_examples(examples)
        return self

    def _values(self, X: Any) -> Floats:
        """Rows to predict, coded as the fitted rows were."""
        check_is_fitted(self, "model_")
        table = _as_table(X, numbers_only=all(column.categories is None for column in self.columns_))
        validate_data(self, table, reset=False, skip_check_array=True)
        return _encode(pd.DataFrame(table, copy=False), self.columns_)

    def _outputs(self, X: Any) -> Floats:
        values = self._values(X)
        return self.model_.predict(values)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TableClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    def _learn_target(self, y: NDArray[Any]) -> tuple[Floats, int]:
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        return positions.astype(np.float64), len(self.classes_)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's chance of each of `classes_`."""
        return self._outputs(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class; of equals, the first."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class TableRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    def _learn_target(self, y: NDArray[Any]) -> tuple[Floats, int]:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), 0

    def predict(self, X: Any) -> Floats:
        return self._outputs(X)[:, 0]


def _as_table(X: Any, numbers_only: bool = True) -> Any:
    if isinstance(X, pd.DataFrame) and not X.empty:
        return X
    return check_array(X, dtype=np.float64 if numbers_only else object, ensure_all_finite="allow-nan")


def _weights(given: Any, rows: int) -> Floats:
    if given is None or isinstance(given, int | float):
        given = np.full(rows, 1.0 if given is None else given)
    weight: Floats = check_array(
        given, ensure_2d=False, dtype=np.float64, ensure_non_negative=True, input_name="sample_weight"
    )
    if weight.shape != (rows,):
        raise ValueError(f"sample_weight has the shape {weight.shape}, and needs one value a row: ({rows},).")
    if not weight.any():
        raise ValueError("Every sample weight is zero. At least one must be above it.")
    return weight


def _column(name: str, values: pd.Series) -> Column:
    kind = pd.api.types.infer_dtype(values)
    if kind in _NUMBERS:
        return Column(name)
    if kind.startswith(("date", "time", "period", "complex")):
        raise ValueError(f'Column "{name}" holds {kind} values. Turn them into numbers or text.')
    return Column(name, tuple(sorted({_label(value) for value in values.dropna().unique()})))


def _label(value: object) -> str:
    """1 and 1.0 are one category, since a missing value turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def _encode(table: pd.DataFrame, columns: tuple[Column, ...]) -> Floats:
    values = np.empty(table.shape, order="F")
    for place, column in enumerate(columns):
        given = table.iloc[:, place]
        if column.categories is None:
            try:
                values[:, place] = given.to_numpy(dtype=np.float64, na_value=np.nan)
            except ValueError as error:
                raise ValueError(f'Column "{column.name}" must hold numbers: {error}.') from None
            if np.isinf(values[:, place]).any():
                raise ValueError(f'Column "{column.name}" holds infinity. Use NaN for a missing value.')
        else:
            known = {name: code for code, name in enumerate(column.categories)}
            codes, found = pd.factorize(given)
            values[:, place] = np.array([*(known.get(_label(v), UNSEEN) for v in found), np.nan])[codes]
    return values


def checked_parameters(estimator: object, allowed: Mapping[str, Any]) -> dict[str, Any]:
    checked = {}
    for name, kind in allowed.items():
        value = getattr(estimator, name)
        try:
            plain = value.item() if isinstance(value, np.generic) else value
            checked[name] = TypeAdapter(kind).validate_python(plain, strict=True)
        except ValidationError as error:
            wanted = " or ".join(one["msg"].removeprefix("Input should be ") for one in error.errors())
            raise InvalidParameterError(
                f"The '{name}' parameter of {type(estimator).__name__} must be {wanted}. Got {value!r} "
                f"instead."
            ) from None
    return checked


class InvalidParameterError(ValueError, TypeError):
    """Both kinds, as scikit-learn's is."""
