"""Range checks on users' arguments."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayes_wordiff.errors import SpecError
from bayes_wordiff.utils.formatting import format_flag


def validate_integer(option_name: str, value: Any, minimum: int, maximum: int) -> None:
    """Raise SpecError, naming the command-line option, unless `value` is an integer from `minimum` to `maximum`."""
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        flag = format_flag(option_name)
        raise SpecError(f"{flag} must be an integer from {minimum:,} to {maximum:,}, not {value}.")


def validate_range(name: str, values: ArrayLike, minimum: float, maximum: float, is_integer: bool = False) -> NDArray:
    """Return `values` as a float array. Raise SpecError if any is outside the closed interval, or is NaN."""
    values = np.asarray(values, float)
    is_invalid = ~((minimum <= values) & (values <= maximum)) | (is_integer & (values != np.round(values)))
    if is_invalid.any():
        expected = f"{'an integer ' * is_integer}from {minimum:g} to {maximum:g}"
        raise SpecError(f"{name} must be {expected}, not {values[is_invalid][0]}.")
    return values
