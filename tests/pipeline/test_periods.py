"""Whole runs under each kind of `split.time`."""

import numpy as np
import pytest
from pipelines import artifact, command_here, loans, write_spec

import hedgerow


@pytest.mark.parametrize("time", ["period", "_row"])
def test_periods_and_the_rows_order_are_retrained_compared_and_monitored(tmp_path, time):
    table = loans(1400).assign(period=np.arange(1400) // 200)
    data = {"ignore": ["customer", "opened", "period"]}
    spec = write_spec(tmp_path, table[:1000], data, split={"time": time})
    first = hedgerow.run(spec)
    assert first.test.metrics["roc_auc"].low is not None  # Of one period, or of 200 rows.
    assert set(artifact(first, "segments")["column"]) == {time}

    table[1000:1200].to_csv(tmp_path / "new.csv", index=False)
    assert not command_here(
        "predict", spec, tmp_path / "new.csv", "-o", tmp_path / "out.csv", "--record"
    ).returncode
    table[:1200].to_csv(tmp_path / "loans.csv", index=False)
    assert hedgerow.monitor(spec).periods[0].labelled == 200
    assert hedgerow.run(spec).changes.comparison.verdict != "not_compared"
