import io

import pandas as pd
import pytest

from hedgerow.schemas.spec import Spec
from hedgerow.tables.reading.sources import read_source
from hedgerow.tables.scoring_input import read_for_scoring
from hedgerow.tables.validate import validate


class Desk:
    """Saves tables in a folder, and reads them as the pipeline does."""

    def __init__(self, folder):
        self.folder = folder

    def save(self, content, name="t.csv"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, content=None, *, remembered=None, split=None, **data):
        frame = content if isinstance(content, pd.DataFrame) else None
        data = {"source": "t.csv", "target": "y", **data}
        if content is not None and frame is None:
            self.save(content, data["source"])
        spec = Spec(data=data, split=split or {})
        self.snapshot = read_source(spec.data, self.folder, frame)
        stored = pd.read_parquet(io.BytesIO(self.snapshot.frame.to_parquet(index=False)))
        found = validate(stored, spec, remembered)
        assert len(found.rows) + found.quarantine["_row"].nunique() == len(stored)
        again = validate(stored, spec, found.contract)
        assert again.contract == found.contract
        pd.testing.assert_frame_equal(again.rows, found.rows)
        return found

    def column(self, values, separator=",", **data):
        """Reads a table whose column x holds these values, each twice."""
        lines = [f'"{value}"{separator}{label}' for label in "ab" for value in values]
        return self.read("\n".join([f"x{separator}y", *lines]), **data)

    def score(self, content, contract, name="new.csv"):
        source = content if isinstance(content, pd.DataFrame) else self.save(content, name)
        return pd.concat(read_for_scoring(source, contract, list(contract.inputs), self.folder))

    @staticmethod
    def values(column):
        return [None if pd.isna(value) else value for value in column]

    @staticmethod
    def failures(found):
        return list(found.quarantine[["_row", "column", "rule"]].itertuples(index=False, name=None))

    @staticmethod
    def kinds(found):
        return [finding.kind for finding in found.findings]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


@pytest.fixture(scope="module")
def module_desk(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("desk"))
