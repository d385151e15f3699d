"""What came of the scored rows: from the spec's source, or from a table of outcomes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from hedgerow.errors import InputError
from hedgerow.learners.interface import UNSEEN, Ints
from hedgerow.model.examples import targets
from hedgerow.monitoring.baseline import Promise
from hedgerow.monitoring.id_index import IdIndex, repeated
from hedgerow.monitoring.memo import key_of
from hedgerow.schemas.data_spec import Query
from hedgerow.schemas.job import Job
from hedgerow.schemas.problem import Problem
from hedgerow.scoring.scorer import reading_as
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.scoring_input import read_for_scoring
from hedgerow.text import counted, quoted_list, redact_url

Given = str | Path | pd.DataFrame | None


@dataclass(frozen=True)
class Outcomes:
    rows: pd.DataFrame
    """`id`, `as_of`, `outcome` and `weight` of the rows that have an outcome."""
    latest: pd.Timestamp | None
    """The table's latest as_of, if it has that column."""
    is_source: bool
    unreadable: int
    places: Ints | None = None
    """For each row of the log, its position in `rows` or -1. None where they are matched by id."""
    where: str = "The outcomes"

    @cached_property
    def index(self) -> IdIndex:
        return IdIndex(self.rows["id"])

    def key(self, places: Ints) -> str:
        """Of these rows' outcomes and weights."""
        outcomes, weights = self.rows["outcome"].array[places], self.rows["weight"].to_numpy(float)[places]
        if outcomes.dtype.kind == "f":
            named: list[object] = [np.asarray(outcomes, float)]
        else:
            codes, classes = pd.factorize(outcomes)
            named = [codes.astype(np.min_scalar_type(len(classes))), list(map(str, classes))]
        return key_of(*named, None if np.isnan(weights).all() else weights)


def read_outcomes(job: Job, promise: Promise, given: Given) -> Outcomes | None:
    """None where there is no id to match by, or no table."""
    data, contract = job.spec.data, reading_as(promise.contract, job.spec.data.read)
    if contract.id is None and given is not None:
        raise InputError(
            f"Outcomes are matched by id, and run {promise.run} has none. Set data.id, run once with "
            "--resplit, and record the scores again."
        )
    source = data.source if given is None else given
    if contract.id is None or source is None:
        return None
    where = "The outcomes" if isinstance(source, Query | pd.DataFrame) else redact_url(str(source))
    if isinstance(source, Query):
        source = read_source(data, job.folder).frame.drop(columns=["_row", "_source", "_fault"])
    folder = job.folder if given is None else Path.cwd()
    also = [name for name in (contract.moment, contract.weight) if name]
    parts, outcomes, moments, unreadable, example = [], [], [], 0, ""
    try:
        for chunk in read_for_scoring(source, contract, [contract.id, contract.target], folder, also=also):
            moments += [chunk[contract.moment].max()] if contract.moment in chunk else []
            problems = chunk["_problem"].dropna()
            unreadable, example = unreadable + len(problems), example or next(iter(problems), "")
            is_known = chunk["_problem"].isna() & chunk[contract.target].notna() & chunk[contract.id].notna()
            known = chunk if is_known.all() else chunk[is_known]
            outcomes.append(known[contract.target])
            weight = known.get(contract.weight or "", np.nan)
            as_of = known.get(contract.moment or "", pd.Series(None, known.index, "datetime64[us]"))
            columns = {"id": known[contract.id].astype("str"), "as_of": as_of}
            parts.append(pd.DataFrame(columns | {"weight": weight}, copy=False))
    except InputError as error:
        raise InputError(str(error).replace("which the model needs", "by which outcomes are read")) from None
    rows = pd.concat(parts, ignore_index=True)
    if unreadable > len(rows):
        raise InputError(f"{where}: most outcomes cannot be read. The first is {example}.")
    if promise.problem.classes:
        rows["outcome"] = union_categoricals(outcomes)
    else:
        rows["outcome"] = np.concatenate(outcomes, dtype=np.float64)
    latest = max((moment for moment in moments if pd.notna(moment)), default=None)
    if data.complete_until and given is None:
        latest = pd.Timestamp(data.complete_until)
    found = Outcomes(rows, latest, given is None, unreadable, where=where)
    _check(found, promise.problem)
    return found


def _check(outcomes: Outcomes, problem: Problem) -> None:
    rows, where = outcomes.rows, outcomes.where
    codes = targets(
        rows.rename(columns={"outcome": "_outcome"}), problem.model_copy(update={"target": "_outcome"})
    )
    if problem.classes and np.sum(codes == UNSEEN) > len(rows) / 20:
        raise InputError(
            f'{where}: "{problem.target}" holds {quoted_list(rows["outcome"][codes == UNSEEN].unique(), 3)}, '
            f"and the model predicts {quoted_list(problem.classes)}. Spell the outcomes as in the training "
            "table, and leave those that are not known blank."
        )
    if (outcomes.index.firsts == np.arange(len(rows))).all():
        return
    days, moments = pd.factorize(rows["as_of"], use_na_sentinel=False)
    pairs = outcomes.index.firsts * len(moments) + days
    again = repeated(pairs)
    rows, same = rows[again], pd.DataFrame({"pair": pairs[again], "code": codes[again]}, rows.index[again])
    if (disagree := same.duplicated("pair") & ~same.duplicated()).any():
        raise InputError(
            f"{where}: gives different outcomes for {counted(rows['id'][disagree].nunique(), 'id')}, such as "
            f"{quoted_list(rows['id'][disagree].unique(), 3)}. Keep one outcome for each."
        )
