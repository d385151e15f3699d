"""The linear models as scikit-learn estimators."""

from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.utils import check_random_state

from hedgerow.learners.estimator_inputs import (
    Count,
    NotNegative,
    Positive,
    TableClassifier,
    TableEstimator,
    TableRegressor,
    checked_parameters,
)
from hedgerow.learners.interface import Examples, Floats
from hedgerow.learners.linear.model import LinearModel, NumberTerm
from hedgerow.learners.linear.search import fit_linear
from hedgerow.learners.linear.settings import LinearSettings
from hedgerow.learners.losses import REGRESSION_LOSSES


class _LinearEstimator(TableEstimator):
    model_: LinearModel
    _allowed: ClassVar[dict[str, Any]] = {
        "learning_rate": Positive,
        "l2": NotNegative,
        "epochs": Count,
        "batch_size": Literal["full"] | Count,
        "schedule": str | dict[str, Any],
    }

    def __init__(
        self,
        *,
        learning_rate: float = LinearSettings.learning_rate,
        l2: float = LinearSettings.l2,
        epochs: int = LinearSettings.epochs,
        batch_size: Literal["full"] | int = LinearSettings.batch_size,
        schedule: str | dict[str, Any] = LinearSettings.schedule,
        random_state: Any = 0,
    ) -> None:
        self.learning_rate = learning_rate
        self.l2 = l2
        self.epochs = epochs
        self.batch_size = batch_size
        self.schedule = schedule
        self.random_state = random_state

    def _fit_examples(self, examples: Examples) -> LinearModel:
        settings = LinearSettings(**checked_parameters(self, self._allowed))
        return fit_linear(examples, settings, int(check_random_state(self.random_state).randint(2**31 - 1)))

    def _slopes(self) -> Floats:
        if not all(isinstance(term, NumberTerm) for term in self.model_.terms):
            raise AttributeError("coef_ is for tables of numbers. Each category's effect is in model_.terms.")
        return np.array([term.slope for term in self.model_.terms if isinstance(term, NumberTerm)]).T


class LinearClassifier(TableClassifier, _LinearEstimator):
    """Logistic regression, or softmax regression for more than two classes, by gradient descent."""

    @property
    def coef_(self) -> Floats:
        """Scores by columns, in the columns' own units."""
        return self._slopes()

    @property
    def intercept_(self) -> Floats:
        return np.array(self.model_.intercept)


class LinearRegressor(TableRegressor, _LinearEstimator):
    """Linear regression, by the normal equation or by gradient descent on a choice of losses.

    >>> LinearRegressor(solver="normal").fit([[0], [1], [2]], [1, 3, 5]).predict([[10]]).round(9).tolist()
    [21.0]
    """

    _allowed: ClassVar[dict[str, Any]] = {
        **_LinearEstimator._allowed,
        "solver": Literal["normal", "descent"],
        "loss": Literal[*REGRESSION_LOSSES],
    }

    def __init__(
        self,
        *,
        solver: Literal["normal", "descent"] = LinearSettings.solver,
        loss: str = LinearSettings.loss,
        learning_rate: float = LinearSettings.learning_rate,
        l2: float = LinearSettings.l2,
        epochs: int = LinearSettings.epochs,
        batch_size: Literal["full"] | int = LinearSettings.batch_size,
        schedule: str | dict[str, Any] = LinearSettings.schedule,
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            l2=l2,
            epochs=epochs,
            batch_size=batch_size,
            schedule=schedule,
            random_state=random_state,
        )
        self.solver = solver
        self.loss = loss

    @property
    def coef_(self) -> Floats:
        """A slope for each column, in its own units."""
        return np.asarray(self._slopes()[0])

    @property
    def intercept_(self) -> float:
        return self.model_.intercept[0]
