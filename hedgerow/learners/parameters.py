"""Checks an estimator's parameters against ranges that are declared as types."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]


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
