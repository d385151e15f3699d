"""64-bit digests of values and rows. Workspaces store them, so these definitions never change."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Words = NDArray[np.uint64]

MISSING = np.uint64(0x7FF8000000000000)
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]*[1-9])?")


def mix(words: Words) -> Words:
    """SplitMix64's step: a one-to-one scramble.

    >>> hex(mix(np.zeros(1, np.uint64))[0])
    '0xe220a8397b1dcdaf'
    """
    words = words + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words ^= words >> np.uint64(shift)
        words *= np.uint64(factor)
    return words ^ (words >> np.uint64(31))


def text_words(texts: Iterable[str]) -> Words:
    digests = b"".join([hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts])
    return np.frombuffer(digests, dtype="<u8").astype(np.uint64)


def value_words(values: pd.Series) -> Words:
    """One word a value: the same for any case of a text, and for a number and its plain spelling."""
    if values.dtype.kind == "M":
        words = values.to_numpy("datetime64[us]").view(np.uint64)
    elif values.dtype.kind in "biuf":
        words = _number_words(values.to_numpy(np.float64, na_value=np.nan))
    else:
        codes, distinct = pd.factorize(values)
        texts = [text.casefold() for text in distinct.tolist()]
        spelled = np.append(text_words(texts), MISSING)
        numbers = [position for position, text in enumerate(texts) if _PLAIN_NUMBER.fullmatch(text)]
        spelled[numbers] = _number_words(np.array([float(texts[position]) for position in numbers]))
        words = spelled[codes]
    return np.where(values.isna().to_numpy(), MISSING, words)


def row_words(rows: pd.DataFrame, columns: Sequence[str]) -> Words:
    """One word a row, whatever the columns' order."""
    total = np.zeros(len(rows), dtype=np.uint64)
    for name, salt in zip(columns, text_words(name.casefold() for name in columns), strict=True):
        total += mix(mix(value_words(rows[name])) ^ salt)
    return mix(total)


def _number_words(numbers: NDArray[np.float64]) -> Words:
    return np.asarray(numbers + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
