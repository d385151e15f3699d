"""Matching by digests gives what comparing the ids would."""

import numpy as np
import pandas as pd
import pytest

from hedgerow.holdout.memory import positions
from hedgerow.monitoring import id_index
from hedgerow.monitoring.id_index import IdIndex
from hedgerow.monitoring.matching import are_among, same_rows


def ids(rng, rows):
    stems = ["", "a", "a\0", "ü", "12345678", "customer-of-branch-", "x" * 70]
    return pd.Series([stems[at % 7] + str(at // 7 or "") for at in rng.integers(300, size=rows)], dtype="str")


@pytest.mark.parametrize("digest_bits", [2, 7, 32])
@pytest.mark.parametrize("rows", [0, 1, 200])
def test_ids_are_found_at_their_first_place_however_often_digests_collide(monkeypatch, digest_bits, rows):
    monkeypatch.setattr(id_index, "_PLACE_BITS", 64 - digest_bits)
    monkeypatch.setattr(id_index, "_CACHED_ROWS", 64)
    rng = np.random.default_rng(rows)
    known, wanted = pd.concat([ids(rng, 5), ids(rng, rows)])[5:], ids(rng, 500).mask(rng.random(500) < 0.1)
    index = IdIndex(known)
    assert index.firsts.tolist() == positions(known, known).tolist()
    assert index.find(wanted).tolist() == positions(wanted, known).tolist()
    assert not len(index.find(wanted[:0]))


def test_a_row_is_matched_at_its_very_moment_or_else_on_its_day_and_a_blank_date_fits_any():
    def rows(*pairs):
        return pd.DataFrame(pairs, columns=["id", "as_of"]).astype({"as_of": "datetime64[us]"})

    theirs = rows(("a", "2024-01-01"), ("a", "2024-02-01 08:00"), ("a", "2024-02-01 09:00"), ("b", None))
    ours = rows(
        *(("a", when) for when in ("2024-01-01", "2024-02-01 09:00", "2024-02-01 10:00", "2024-03-01", None)),
        *((name, "2024-01-01") for name in "bc"),
    )
    assert same_rows(ours, theirs, IdIndex(theirs["id"])).tolist() == [0, 2, 1, -1, 0, 3, -1]
    assert are_among(ours, theirs[:3]).tolist() == [True, True, True, False, True, False, False]
