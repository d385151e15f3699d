"""Reads categories and booleans."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hedgerow.schemas.findings import Finding
from hedgerow.tables.arrow_types import TEXT, Mask, mask
from hedgerow.tables.typing.cells import Cells, whole_numbers
from hedgerow.text import FALSE_SPELLINGS, TRUE_SPELLINGS, quoted_list

BOOLEANS = ((*FALSE_SPELLINGS, "0"), (*TRUE_SPELLINGS, "1"))
"""The spellings of 0, and those of 1."""
_MOST_COMPARED = 1_000


def parse_booleans(cells: Cells, digits: bool) -> tuple[Mask, Mask]:
    """Which values are true, and which false. With `digits`, 1 and 0 count."""
    lowered = pc.utf8_lower(whole_numbers(cells.text))
    true, false = (
        [*spellings, *([digit] if digits else [])]
        for spellings, digit in ((TRUE_SPELLINGS, "1"), (FALSE_SPELLINGS, "0"))
    )
    return mask(pc.is_in(lowered, pa.array(true, TEXT))), mask(pc.is_in(lowered, pa.array(false, TEXT)))


def as_written(cells: Cells) -> pd.Categorical:
    encoded = whole_numbers(cells.text).dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    # As narrow as pandas keeps its codes, so that the rows are not copied again.
    ranks = np.append(np.argsort(order), -1).astype(np.min_scalar_type(-len(order) - 2))
    ranks = ranks[encoded.indices.fill_null(-1).to_numpy()]
    names = pd.Index(encoded.dictionary.take(order).to_pandas(), dtype="str")
    return pd.Categorical.from_codes(ranks[cells.codes], names, validate=False)


def spelled_as(values: pd.Categorical, spellings: Sequence[str]) -> pd.Categorical:
    """With each category that differs from one of `spellings` in case alone renamed to it."""
    if not spellings:
        return values
    chosen = {spelling.casefold(): spelling for spelling in spellings}
    renamed = pd.Index(
        [chosen.get(name.casefold(), name) for name in values.categories.tolist()], dtype="str"
    )
    codes, names = renamed.factorize(sort=True)
    return pd.Categorical.from_codes(np.append(codes, -1)[values.codes], pd.Index(names), validate=False)


def merge_cases(
    values: pd.Categorical, column: str, preferred: Sequence[str]
) -> tuple[pd.Categorical, list[Finding]]:
    """One category for all that differ only in case.

    Its spelling is a `preferred` one, or else is cased like the other categories, so that neither the
    order of the rows nor their counts decide it.
    """
    text = pa.array(values.categories, TEXT)
    simple = len(text) > _MOST_COMPARED and pc.all(pc.string_is_ascii(text)).as_py()
    if simple and pc.count_distinct(pc.ascii_lower(text)).as_py() == len(text):
        return values, []  # Spares a large column the loop below.
    names = values.categories.tolist()
    variants: dict[str, list[str]] = {}
    for name in names:
        variants.setdefault(name.casefold(), []).append(name)
    findings = list(_lookalikes([spellings[0] for spellings in variants.values()], column))
    mixed = [spellings for spellings in variants.values() if len(spellings) > 1]
    if not mixed:
        return values, findings
    styles = Counter(_style(spellings[0]) for spellings in variants.values() if len(spellings) == 1)
    chosen = [
        max(spellings, key=lambda name: (name in preferred, styles[_style(name)], name))
        for spellings in mixed
    ]
    message = (
        f'In "{column}", values that differ only in case are read as one: {quoted_list(mixed[0])} as '
        f'"{chosen[0]}"' + (f", and {len(mixed) - 1:,} more." if len(mixed) > 1 else ".")
    )
    findings.append(Finding(kind="case_variants", severity="info", columns=(column,), message=message))
    return spelled_as(values, chosen), findings


def _style(name: str) -> tuple[bool, bool]:
    return name.islower(), name.isupper()


def _lookalikes(names: Sequence[str], column: str) -> Iterator[Finding]:
    seen: dict[str, str] = {}
    for name in names if len(names) <= _MOST_COMPARED else ():
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
        if seen.setdefault(key, name) != name:
            yield Finding(
                kind="similar_values",
                severity="info",
                columns=(column,),
                message=f'In "{column}", "{seen[key]}" and "{name}" look alike but are read as two values. '
                "If they are one, correct the source.",
            )
            return
