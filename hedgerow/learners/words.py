"""Ridge regression on the TF-IDF of a text's words and pairs of words.

It turns a text into one number for each output, which every family can then use like any other column.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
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
_FOLDS = 5
_PENALTIES = (10.0, 3.0, 1.0, 0.3)
_ROWS_TO_CHOOSE_ON = 4_000
_MOST_TEXTS = 100_000
_MOST_TERMS, _MOST_WEIGHTS = 60_000, 300_000
_FEWEST_TEXTS = 2
"""That a term must be in. One that is in a single text could only learn that text by heart."""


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
    return CountVectorizer(
        preprocessor=_plain,
        tokenizer=_words if by_unicode else _PLAIN_WORD.findall,
        token_pattern=None,
        ngram_range=(1, 2),
        binary=True,
        vocabulary=terms,
    )


def tf_idf(marks: Any, rarities: Floats) -> Any:
    """Rows of length 1, each summed in the terms' order, so that it is the same in any batch."""
    rows = marks.astype(np.float64).sorted_indices()
    rows.data *= rarities[rows.indices]
    return normalize(rows, copy=False) if rows.shape[0] else rows


def fit_words(
    texts: Sequence[str], targets: Floats, weight: Floats, groups: Ints, seed: int
) -> WordFit | None:
    """`targets` is texts by outputs, and `groups` count from 0. None where no term is in two texts."""
    rng, weighed = np.random.default_rng(seed), np.flatnonzero(weight)
    folds = rng.permutation(groups.max(initial=0) + 1)[groups] % _FOLDS
    fitted = np.sort(rng.permutation(weighed)[:_MOST_TEXTS])
    beyond_ascii = (_plain(texts[at]) for at in fitted if not texts[at].isascii())
    by_unicode = any(_words(text) != _PLAIN_WORD.findall(text) for text in beyond_ascii)
    words = vectoriser(by_unicode=by_unicode)
    try:
        marks = words.fit_transform(texts[at] for at in fitted)
    except ValueError:  # No text has a word.
        return None
    counts = np.bincount(marks.indices, minlength=marks.shape[1])
    commonest = np.argsort(-counts, kind="stable")[: min(_MOST_TERMS, _MOST_WEIGHTS // targets.shape[1])]
    kept = np.sort(commonest[counts[commonest] >= _FEWEST_TEXTS])
    if not len(kept):
        return None
    terms = tuple(words.get_feature_names_out()[kept].tolist())
    rarities = np.round(1 + np.log((1 + len(fitted)) / (1 + counts[kept])), 3)

    scores = np.zeros(targets.shape)
    ridge = _Ridge(tf_idf(marks[:, kept], rarities), targets[fitted], weight[fitted], folds[fitted])
    with one_blas_thread():
        penalty = max(_PENALTIES, key=ridge.agreement)
        weights, scores[fitted] = _shortened(ridge.weights(penalty)), ridge.held_out(penalty)
    if len(others := np.setdiff1d(np.arange(len(texts)), fitted)):
        scores[others] = (
            tf_idf(vectoriser(terms, by_unicode).transform(texts[at] for at in others), rarities) @ weights
        )
    return WordFit(terms, rarities, weights, scores, by_unicode)


class _Ridge:
    """Of the target less its mean, so that a text with no known word scores 0."""

    def __init__(self, rows: Any, targets: Floats, weight: Floats, folds: Ints) -> None:
        self._rows, self._weight, self._folds = rows, weight / weight.mean(), folds
        self._targets = targets - np.average(targets, axis=0, weights=weight)
        self._scores: dict[tuple[float, int], Floats] = {}

    def weights(self, penalty: float, without: int = -1) -> Floats:
        used = self._folds != without
        if not used.any():
            return np.zeros((self._rows.shape[1], self._targets.shape[1]))
        found = ridge_regression(
            self._rows[used], self._targets[used], penalty, sample_weight=self._weight[used], solver="lsqr"
        )
        return np.asarray(np.atleast_2d(found).T)

    def held_out(self, penalty: float, folds: int = _FOLDS) -> Floats:
        scores = np.zeros(self._targets.shape)
        for fold in range(folds):
            rows = self._folds == fold
            if (penalty, fold) not in self._scores:
                self._scores[penalty, fold] = self._rows[rows] @ self.weights(penalty, fold)
            scores[rows] = self._scores[penalty, fold]
        return scores

    def agreement(self, penalty: float) -> float:
        """The held-out scores' correlation with the target, up to a factor. Their scale is learned later."""
        enough = int(np.ceil(_FOLDS * min(1, _ROWS_TO_CHOOSE_ON / len(self._folds))))
        scores, weight = self.held_out(penalty, enough), self._weight[:, None]
        return float((weight * scores * self._targets).sum() / (np.sqrt((weight * scores**2).sum()) or 1))


def _words(text: str) -> list[str]:
    """
    >>> _words("ข้าว ok👍🏽😡")
    ['ข้าว', 'ok', '👍', '😡']
    """
    found: list[str] = _PLAIN_WORD.findall(text) if text.isascii() else _WORD.findall(_STYLING.sub("", text))
    return found


def _plain(text: str) -> str:
    """
    >>> vectoriser().build_analyzer()("Don’t BUY: 1 star")
    ["don't", 'buy', '1', 'star', "don't buy", 'buy 1', '1 star']
    """
    return unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")


def _shortened(weights: Floats) -> Floats:
    """To about five digits of the largest, which halves the model's file."""
    largest = np.abs(weights).max()
    return np.round(weights, 5 - int(np.ceil(np.log10(largest)))) + 0.0 if largest > 1e-200 else weights * 0
