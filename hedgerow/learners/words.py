"""One ridge regression on the TF-IDF of the words and pairs of words in all of a row's texts.

Each text's share of the result is one number for each output, which every family can use like any column.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import regex
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import ridge_regression
from sklearn.preprocessing import normalize

from hedgerow.learners.interface import Floats, Ints
from hedgerow.learners.linear.search import one_blas_thread

_CHARACTER = r"[\w&&[\p{Han}\p{scx=Hiragana}\p{scx=Katakana}]]"
"""Chinese and Japanese have no spaces, so each character counts as a word."""
_UNSPACED = r"[\w&&\p{Line_Break=Complex_Context}]"
"""Nor need Thai, Lao, Khmer and Burmese. A run too long for a word is read a letter at a time."""
_LETTER = rf"[\w--{_CHARACTER}--{_UNSPACED}]"
_WORD = regex.compile(
    rf"(?V1)(?=[\p{{Extended_Pictographic}}\p{{Regional_Indicator}}]|{_CHARACTER})\X"
    rf"|(?<!{_UNSPACED}){_UNSPACED}{{1,12}}(?!{_UNSPACED})|(?={_UNSPACED})\X|{_LETTER}+(?:'{_LETTER}+)?"
)
_STYLING = regex.compile(r"[\p{Variation_Selector}\p{Emoji_Modifier}]")
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_PLAIN_LETTER = rf"(?:[^\W{_CJK}]|[\u0900-\u0dff])"
_PLAIN_WORD = re.compile(rf"[{_CJK}]|{_PLAIN_LETTER}+(?:'{_PLAIN_LETTER}+)?")
"""Knows few marks and no emoji. It is quicker, and the rule of every model that does not say otherwise."""
_WORDS_IN_A_SHORT_TEXT = 12
_FOLDS = 5
_PENALTIES = (10.0, 3.0, 1.0, 0.3, 0.1)
_ROWS_TO_CHOOSE_ON = 4_000
_MOST_TEXTS = 100_000
_MOST_TERMS, _MOST_WEIGHTS = 60_000, 300_000


@dataclass(frozen=True)
class WordFit:
    terms: tuple[str, ...]
    rarities: Floats
    """Each term's inverse document frequency."""
    weights: Floats
    """Terms by outputs."""
    held_out: Floats
    """Texts by outputs: each one's score from weights that were learned without its group."""
    by_unicode: bool
    """Whether the texts needed Unicode's rules for what a word is."""


def vectoriser(terms: Sequence[str] | None = None, by_unicode: bool = False) -> Any:
    """Marks the terms that a text has. Repeating one adds nothing."""
    cut = _words if by_unicode else _PLAIN_WORD.findall
    return CountVectorizer(analyzer=partial(_terms, cut), binary=True, vocabulary=terms)


def tf_idf(marks: Any, rarities: Floats) -> Any:
    """Rows of length 1, each summed in the terms' order, so that it is the same in any batch."""
    rows = marks.astype(np.float64).sorted_indices()
    rows.data *= rarities[rows.indices]
    return normalize(rows, copy=False) if rows.shape[0] else rows


def fit_words(
    columns: Sequence[Sequence[str]], targets: Floats, weight: Floats, groups: Ints, seed: int
) -> list[WordFit | None]:
    """`targets` is rows by outputs, and `groups` count from 0. None for a column that repeats no term."""
    rng, weighed = np.random.default_rng(seed), np.flatnonzero(weight)
    folds = rng.permutation(groups.max(initial=0) + 1)[groups] % _FOLDS
    fitted = np.sort(rng.permutation(weighed)[:_MOST_TEXTS])
    most = min(_MOST_TERMS, _MOST_WEIGHTS // targets.shape[1])
    read = {
        number: found
        for number, texts in enumerate(columns)
        if (found := _Vocabulary.of([texts[at] for at in fitted], most))
    }
    fits: list[WordFit | None] = [None] * len(columns)
    if not read:
        return fits
    ridge = _Ridge([one.rows for one in read.values()], targets[fitted], weight[fitted], folds[fitted])
    with one_blas_thread():
        penalty = ridge.best_penalty()
        learned = zip(read.items(), ridge.weights(penalty), ridge.held_out(penalty), strict=True)
    others = np.setdiff1d(np.arange(len(targets)), fitted)
    for (number, words), exact, held_out in learned:
        weights, scores = _shortened(exact), np.zeros(targets.shape)
        scores[fitted] = held_out
        if len(others):
            marks = vectoriser(words.terms, words.by_unicode).transform(columns[number][at] for at in others)
            scores[others] = tf_idf(marks, words.rarities) @ weights
        fits[number] = WordFit(words.terms, words.rarities, weights, scores, words.by_unicode)
    return fits


@dataclass(frozen=True)
class _Vocabulary:
    terms: tuple[str, ...]
    rarities: Floats
    by_unicode: bool
    rows: Any
    """The TF-IDF of the texts that it came from."""

    @classmethod
    def of(cls, texts: Sequence[str], most: int) -> Self | None:
        beyond_ascii = (_plain(text) for text in texts if not text.isascii())
        by_unicode = any(_words(text) != _PLAIN_WORD.findall(text) for text in beyond_ascii)
        words = vectoriser(by_unicode=by_unicode)
        try:
            marks = words.fit_transform(texts)
        except ValueError:  # No text has a word.
            return None
        counts = np.bincount(marks.indices, minlength=marks.shape[1])
        if counts.max() < 2:
            return None
        # A name that was seen once says much about its next row. In long texts, such terms are too many.
        fewest = 1 if len(counts) <= most else 2
        commonest = np.argsort(-counts, kind="stable")[:most]
        kept = np.sort(commonest[counts[commonest] >= fewest])
        rarities = np.round(1 + np.log((1 + len(texts)) / (1 + counts[kept])), 3)
        terms = tuple(words.get_feature_names_out()[kept].tolist())
        return cls(terms, rarities, by_unicode, tf_idf(marks[:, kept], rarities))


class _Ridge:
    """Of the target less its mean, so that a text with no known word scores 0. Results are by column."""

    def __init__(self, columns: Sequence[Any], targets: Floats, weight: Floats, folds: Ints) -> None:
        self._columns, self._weight, self._folds = columns, weight / weight.mean(), folds
        self._rows = sparse.hstack(columns, format="csr")
        self._targets = targets - np.average(targets, axis=0, weights=weight)
        self._scores: dict[tuple[float, int], list[Floats]] = {}

    def weights(self, penalty: float, without: int = -1) -> list[Floats]:
        found = np.zeros((self._targets.shape[1], self._rows.shape[1]))
        if (used := self._folds != without).any():
            rows, targets, weight = self._rows[used], self._targets[used], self._weight[used]
            found[:] = ridge_regression(rows, targets, penalty, sample_weight=weight, solver="lsqr")
        return np.split(found.T, np.cumsum([column.shape[1] for column in self._columns[:-1]], dtype=int))

    def held_out(self, penalty: float, folds: int = _FOLDS) -> Floats:
        scores = np.zeros((len(self._columns), *self._targets.shape))
        for fold in np.intersect1d(self._folds, range(folds)).tolist():
            if (penalty, fold) not in self._scores:
                pairs = zip(self._columns, self.weights(penalty, fold), strict=True)
                self._scores[penalty, fold] = [self._as_new(column, fold) @ own for column, own in pairs]
            scores[:, self._folds == fold] = self._scores[penalty, fold]
        return scores

    def best_penalty(self) -> float:
        """The last before the scores get worse, since weaker ones are slower to fit."""
        for penalty, weaker in pairwise(_PENALTIES):
            if self._agreement(weaker) <= self._agreement(penalty):
                return penalty
        return _PENALTIES[-1]

    def _as_new(self, column: Any, fold: int) -> Any:
        """The fold's texts without the terms that no other fold has, as a new text is read."""
        is_known = np.bincount(column[self._folds != fold].indices, minlength=column.shape[1]) > 0
        return tf_idf(column[self._folds == fold], is_known.astype(np.float64))

    def _agreement(self, penalty: float) -> float:
        """The held-out scores' correlation with the target, up to a factor. Their scale is learned later."""
        enough = int(np.ceil(_FOLDS * min(1, _ROWS_TO_CHOOSE_ON / len(self._folds))))
        scores, weight = self.held_out(penalty, enough).sum(axis=0), self._weight[:, None]
        return float((weight * scores * self._targets).sum() / (np.sqrt((weight * scores**2).sum()) or 1))


def _terms(cut: Callable[[str], list[str]], text: str) -> list[str]:
    """A short text is also a term as a whole, by which it can count as a category does.

    >>> _terms(_words, "Don’t BUY: 1")
    ["don't", 'buy', '1', "don't buy", 'buy 1', "[don't buy 1]"]
    """
    words = cut(_plain(text))
    whole = [f"[{' '.join(words)}]"] if 0 < len(words) <= _WORDS_IN_A_SHORT_TEXT else []
    return [*words, *map(" ".join, pairwise(words)), *whole]


def _words(text: str) -> list[str]:
    """
    >>> _words("ข้าว ok👍🏽😡")
    ['ข้าว', 'ok', '👍', '😡']
    """
    found: list[str] = _PLAIN_WORD.findall(text) if text.isascii() else _WORD.findall(_STYLING.sub("", text))
    return found


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def _shortened(weights: Floats) -> Floats:
    """To about five digits of the largest, which halves the model's file."""
    largest = np.abs(weights).max()
    return np.round(weights, 5 - int(np.ceil(np.log10(largest)))) + 0.0 if largest > 1e-200 else weights * 0
