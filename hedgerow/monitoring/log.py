"""The log of scores: one Parquet file a batch, named by its content and put in place by one rename.

So a kill leaves all of a batch or none, and a batch that is scored again adds nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError
from hedgerow.events.snapshots import row_ids
from hedgerow.holdout.hashing import mix, row_digests, value_digests
from hedgerow.learners.interface import Floats, Ints
from hedgerow.model.features import encode
from hedgerow.model.fitted import FittedModel
from hedgerow.model.output_stage import USUAL_LEVEL
from hedgerow.model.outputs import ruled_classes
from hedgerow.schemas.base import Record
from hedgerow.schemas.contract import Contract
from hedgerow.schemas.findings import Finding
from hedgerow.workspace.store import load
from hedgerow.workspace.workspace import Workspace

INPUT = "input."
"""Before the name of each of the table's own columns, which could otherwise be one of the log's."""
_KEY = "key."
_ABOUT = b"hedgerow"
_FOLDER = "monitoring/scores"
_FORCED = "monitoring/forced"


class About(Record):
    run: str
    model: str
    source: str
    recorded: datetime
    level: float | None = None
    """The share of outcomes that its ranges should hold, if it has any."""


@dataclass(frozen=True)
class Batch:
    path: Path
    about: About
    rows: int
    fault: Finding | None = None
    """Why it would have been refused, had it not been forced."""

    def column(self, name: str, absent: object) -> NDArray[Any]:
        """One that not every batch has."""
        with _explained(self.path):
            is_held = name in pq.read_schema(self.path).names
        return np.asarray(self.read([name])[name].to_numpy()) if is_held else np.full(self.rows, absent)

    def read(self, columns: Sequence[str]) -> pa.Table:
        with _explained(self.path), pq.ParquetFile(self.path) as file:
            return file.read(list(columns))

    def keys(self, names: Sequence[str], moment: str) -> pd.DataFrame:
        """Those that were logged of these keys to related tables, the `moment`, and the id as `_key`."""
        with _explained(self.path):
            held = [_KEY + name for name in names if _KEY + name in pq.read_schema(self.path).names]
        rows: pd.DataFrame = self.read(["id", "as_of", *held]).to_pandas()
        rows.columns = pd.Index(["_key", moment, *(name.removeprefix(_KEY) for name in held)])
        return rows.reindex(columns=["_key", moment, *names])

    def inputs(self, rows: Ints) -> pd.DataFrame:
        """The table's own columns at these rising positions, read a row group at a time."""
        parts, start = [], 0
        with _explained(self.path), pq.ParquetFile(self.path) as file:
            names = [name for name in file.schema_arrow.names if name.startswith(INPUT)]
            for group in range(file.num_row_groups):
                end = start + file.metadata.row_group(group).num_rows
                if len(wanted := rows[rows.searchsorted(start) : rows.searchsorted(end)]):
                    parts.append(file.read_row_group(group, names).take(wanted - start))
                start = end
        frame: pd.DataFrame = pa.concat_tables(parts).to_pandas()
        return frame.rename(columns=lambda name: name.removeprefix(INPUT))


def batches(workspace: Workspace) -> list[Batch]:
    """The oldest first."""
    found = []
    for path in filter(None, map(workspace.files.get, workspace.files.names(_FOLDER))):
        with _explained(path):
            facts = pq.read_metadata(path)
            about = About.model_validate_json((facts.metadata or {})[_ABOUT])
        fault = workspace.files.get(f"{_FORCED}/{path.stem}.json")
        found.append(Batch(path, about, facts.num_rows, load(fault, Finding) if fault else None))
    return sorted(found, key=lambda batch: batch.about.recorded)


class BatchWriter:
    """Use it as a context: a batch that was not committed leaves nothing."""

    def __init__(
        self,
        workspace: Workspace,
        model: FittedModel,
        contract: Contract,
        run: str,
        source: str,
        level: float | None = None,
    ) -> None:
        """A model's ranges are logged at the `level` that was asked for, or else at the usual one."""
        ranges = model.output.ranges
        level = (level or min(USUAL_LEVEL, ranges.levels[-1])) if ranges else None
        self._model, self._contract = model, contract
        self._about = About(
            run=run, model=model.digest, source=source, recorded=datetime.now(UTC), level=level
        )
        self._workspace = workspace
        self._open = ExitStack()
        self._writer: pq.ParquetWriter | None = None
        self._content = 0

    def __enter__(self) -> "BatchWriter":
        self._draft = self._open.enter_context(self._workspace.store.drafting()) / "batch"
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def add(self, rows: pd.DataFrame, outputs: Floats) -> None:
        """`outputs` are NaN for the rows that could not be scored."""
        if rows.empty:
            return
        contract, inputs = self._contract, [name for name in self._model.sources if name in rows]
        if contract.id and contract.row_key and contract.id not in rows:
            rows = rows.assign(**{contract.id: row_ids(rows, contract.row_key, contract)})
        keys = {name for table in contract.related.values() for name in table.key} & set(rows.columns)
        named = [name for name in (contract.id, contract.moment) if name and name in rows]
        whole = row_digests(rows, list(dict.fromkeys([*named, *inputs])))
        self._content += int(whole.sum(dtype=np.uint64))  # A sum, so that the rows' order does not count.

        def column(name: str | None, kind: Any) -> pd.Series:
            return rows[name].astype(kind) if name and name in rows else pd.Series(None, rows.index, kind)

        ids, moments = column(contract.id, "str"), column(contract.moment, "datetime64[us]")
        # A row is the same prediction as another with its id and moment, or else its id and values.
        same = np.where(moments.notna(), mix(mix(value_digests(ids)) ^ value_digests(moments)), whole)
        # Each model reads columns of its own, so only those that were delivered show a row to be the same.
        given = [name for name in contract.raw_columns(contract.inputs) if name in rows]
        delivered = whole if contract.related else row_digests(rows, list(dict.fromkeys([*named, *given])))
        groups = column(contract.group, "str")
        logged = {
            "run": pd.Series(self._about.run, rows.index, "str"),
            "id": ids,
            "as_of": moments,
            "prediction_key": np.where(ids.notna(), same, np.uint64(0)),
            "delivery_key": delivered,
            "group_key": np.where(groups.notna(), value_digests(groups), np.uint64(0)),
            "weight": column(contract.weight, "float64"),
            "exposure": column(self._model.problem.exposure, "float64"),
            **{f"output_{position}": values for position, values in enumerate(outputs.T)},
            **{
                prefix + name: rows[name].astype("str") if rows[name].dtype == "category" else rows[name]
                for prefix, names in ((INPUT, inputs), (_KEY, sorted(keys)))
                for name in names
            },
        }
        if (ranges := self._model.output.ranges) and self._about.level:
            ends, is_scored = np.full((3, len(rows)), np.nan), ~np.isnan(outputs[:, 0])
            scored = encode(rows[is_scored], self._model.features), outputs[is_scored]
            ends[:, is_scored] = *ranges.bounds(*scored, self._about.level), ranges.sizes(*scored)
            logged |= dict(zip(("low", "high", "range_size"), ends, strict=True))
        if rules := self._model.output.rules:
            from hedgerow.features.policy import first_fitting  # Only then are DuckDB and sqlglot needed.

            logged["ruled"] = ruled_classes(self._model, first_fitting(rules, rows, contract))
        table = pa.Table.from_pandas(pd.DataFrame(logged), preserve_index=False)
        if self._writer is None:
            schema = table.schema.with_metadata(
                table.schema.metadata | {_ABOUT: self._about.model_dump_json()}
            )
            self._writer = self._open.enter_context(pq.ParquetWriter(self._draft, schema, compression="lz4"))
        self._writer.write_table(table)

    def commit(self, fault: Finding | None = None) -> bool:
        """Whether the batch was new."""
        if self._writer is None:
            return False
        self._writer.close()
        stem = f"{self._about.model[:16]}-{self._content % 2**64:016x}"
        if self._workspace.files.get(name := f"{_FOLDER}/{stem}.parquet"):
            return False
        if fault:  # First, so that a broken batch is never there without it.
            self._workspace.store.put_record(f"{_FORCED}/{stem}.json", fault)
        self._workspace.files.put(name, self._draft)
        return True


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError):
        raise HedgerowError(
            f"{path} is damaged. Restore it from a backup, or delete it and record that batch again."
        ) from None
