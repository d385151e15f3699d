"""How often the rows' ranges hold their outcomes."""

import numpy as np

from hedgerow.evaluation.ratios import ratio
from hedgerow.evaluation.scored import Scored
from hedgerow.learners.interface import Flags, Floats
from hedgerow.schemas.evaluation import Coverage, Covered

_BANDS = 5
_BAND_ROWS = 30


def coverage(scored: Scored, low: Floats, high: Floats) -> Coverage:
    predicted, inside = scored.predicted[:, 0], (low <= scored.target) & (scored.target <= high)

    def covered(rows: Flags) -> Covered:
        some = scored.take(rows)
        return Covered(
            rows=len(some),
            predicted=np.average(predicted[rows], weights=some.weight),
            share=ratio(some, inside[rows]),
            width=np.average((high - low)[rows], weights=some.weight),
        )

    count, weighed = min(_BANDS, len(scored) // _BAND_ROWS), scored.weight > 0
    band = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    overall, errors = covered(weighed), np.abs(scored.target - predicted)
    share = min(overall.share.value or 0, 1)
    return Coverage(
        overall=overall,
        bands=tuple(covered(weighed & (band == k)) for k in np.unique(band[weighed])) if count > 1 else (),
        constant_width=2 * np.quantile(errors, share, method="inverted_cdf", weights=scored.weight),
    )
