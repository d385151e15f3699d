"""A model as a fitted scikit-learn estimator, for the tools that inspect one."""

from typing import TYPE_CHECKING, Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from hedgerow.errors import InputError
from hedgerow.learners.interface import Floats
from hedgerow.text import counted, quoted_list

if TYPE_CHECKING:
    from hedgerow.scoring.loaded import Model

Table = pd.DataFrame | ArrayLike


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Takes a DataFrame's columns by name, and an array's in the order of the training table."""

    def __init__(self, model: "Model", offered: tuple[str, ...]) -> None:
        """`offered` are the table's input columns, of which the model may have left some out."""
        self.model, self.offered = model, offered
        self.feature_names_in_ = np.array(model.columns, dtype=object)
        self.n_features_in_ = len(model.columns)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"{type(self).__name__}({self.model!r})"

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def fit(self, X: Table, y: ArrayLike | None = None) -> NoReturn:
        """Refuses: were it to do nothing, cross-validation would score the rows that it was fitted on."""
        raise InputError("This estimator is already fitted. To fit on other rows, use `hedgerow.run`.")

    def _scores(self, X: Table) -> pd.DataFrame:
        scores = self.model.predict(X if isinstance(X, pd.DataFrame) else self._named(X))
        if len(broken := scores["problem"].dropna()):
            raise InputError(
                f"No prediction for {counted(len(broken), 'row')}. The first, at index {broken.index[0]}: "
                f"{broken.iloc[0]}. Leave out the rows to which `model.predict` gives a `problem`."
            )
        return scores

    def _named(self, X: ArrayLike) -> pd.DataFrame:
        cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        for names in (self.model.columns, self.offered):
            if cells.shape[1:] == (len(names),):
                return pd.DataFrame(cells, columns=list(names)).infer_objects()
        raise InputError(
            f"An array of shape {cells.shape} is not rows of {quoted_list(self.model.columns, most=15)}. "
            "Give those columns in that order, or a DataFrame."
        )


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def predict(self, X: Table) -> Floats:
        return np.array(self._scores(X)["prediction"], dtype=np.float64)


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`classes_` is sorted, as scikit-learn's scorers assume, so the positive class may come first."""

    def __init__(self, model: "Model", offered: tuple[str, ...]) -> None:
        super().__init__(model, offered)
        labels = _as_pandas_reads(model.classes)
        order = np.argsort(labels)
        self.classes_, self._spelled = labels[order], pd.Index(model.classes)[order]

    def predict(self, X: Table) -> NDArray[Any]:
        """By the model's own cut-off."""
        return np.asarray(self.classes_[self._spelled.get_indexer(pd.Index(self._scores(X)["prediction"]))])

    def predict_proba(self, X: Table) -> Floats:
        names = [f"probability_{label}" for label in self._spelled]
        return np.array(self._scores(X)[names], dtype=np.float64)


def _as_pandas_reads(labels: tuple[str, ...]) -> NDArray[Any]:
    """So that they compare equal to the user's own target column.

    >>> [_as_pandas_reads(labels).tolist() for labels in [("10", "9"), ("False", "True"), ("7", "07")]]
    [[10, 9], [False, True], ['7', '07']]
    """
    if {label.lower() for label in labels} == {"false", "true"}:
        return np.array([label.lower() == "true" for label in labels])
    numbers = pd.to_numeric(pd.Series(labels), errors="coerce")
    return numbers.to_numpy() if numbers.nunique() == len(labels) else np.array(labels, dtype=object)
