"""64-bit digests of values and rows. Workspaces store them, so these definitions never change."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Digests = NDArray[np.uint64]

MISSING = np.uint64(0x7FF8000000000000)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")


def mix(digests: Digests) -> Digests:
    """SplitMix64's step: a one-to-one scramble.

    >>> hex(mix(np.zeros(1, np.uint64))[0])
    '0xe220a8397b1dcdaf'
    """
    digests = digests + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        digests ^= digests >> np.uint64(shift)
        digests *= np.uint64(factor)
    return digests ^ (digests >> np.uint64(31))


def text_digests(texts: Iterable[str]) -> Digests:
    digests = b"".join([hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def value_digests(values: pd.Series) -> Digests:
    """One digest a value: the same for any case of a text, and for a number and its plain spelling."""
    if values.dtype.kind == "M":
        digests = values.to_numpy("datetime64[us]").view(np.uint64)
    elif values.dtype.kind in "biuf":
        digests = _number_digests(values.to_numpy(np.float64, na_value=np.nan))
    else:
        codes, distinct = pd.factorize(values)
        texts = [text.casefold() for text in distinct.tolist()]
        spelled = np.append(text_digests(texts), MISSING)
        numbers = [position for position, text in enumerate(texts) if _PLAIN_NUMBER.fullmatch(text)]
        spelled[numbers] = _number_digests(np.array([float(texts[position]) for position in numbers]))
        digests = spelled[codes]
    return np.where(values.isna().to_numpy(), MISSING, digests)


def row_digests(rows: pd.DataFrame, columns: Sequence[str]) -> Digests:
    """One digest a row, whatever the columns' order."""
    total = np.zeros(len(rows), dtype=np.uint64)
    for name, salt in zip(columns, text_digests(name.casefold() for name in columns), strict=True):
        total += mix(mix(value_digests(rows[name])) ^ salt)
    return mix(total)


def _number_digests(numbers: NDArray[np.float64]) -> Digests:
    return np.asarray(numbers + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
