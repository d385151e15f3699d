"""The pandera schema of each Parquet artifact. Tables that carry the user's columns add those freely."""

import pandera.pandas as pa

from hedgerow.schemas.split import FURTHEST_PART

PARTS = ("train", "validation", "test", "unused", "unlabelled", "immature")

_SHARE = pa.Check.in_range(0, 1)
_ROW = {"_row": pa.Column("int64", pa.Check.ge(1))}
_KEYED = {"_key": pa.Column(str), **_ROW}
_PART = pa.DataFrameSchema({**_KEYED, "_group": pa.Column("int64")})

FRAMES = {
    "snapshot": pa.DataFrameSchema({**_ROW, "_source": pa.Column(), "_fault": pa.Column(nullable=True)}),
    "rows": pa.DataFrameSchema(_KEYED),
    "quarantine": pa.DataFrameSchema(
        {
            **_KEYED,
            "source": pa.Column(),
            "column": pa.Column(nullable=True),
            "rule": pa.Column(),
            "value": pa.Column(nullable=True),
        }
    ),
    "scoring_rows": pa.DataFrameSchema(_ROW),
    "features": pa.DataFrameSchema(_KEYED),
    "champion_features": pa.DataFrameSchema(_KEYED),
    "copies": pa.DataFrameSchema({**_KEYED, "values": pa.Column("uint64"), "linked": pa.Column(bool)}),
    "assignments": pa.DataFrameSchema(
        {
            **_KEYED,
            "part": pa.Column(str, pa.Check.isin(PARTS)),
            "group": pa.Column("int64"),
            "first_run": pa.Column(str),
            "values": pa.Column("uint64"),
            "later": pa.Column("uint64"),
        }
    ),
    "memory": pa.DataFrameSchema(
        {
            "key": pa.Column(str, nullable=True),
            FURTHEST_PART: pa.Column("int8", pa.Check.in_range(-2, 2)),
            "group": pa.Column("uint64"),
            "copy": pa.Column("uint64"),
            "label": pa.Column("uint64"),
            "later": pa.Column("uint64"),
            "present": pa.Column(bool),
            "first_run": pa.Column(str),
        },
        strict=True,
    ),
    "train": _PART,
    "validation": _PART,
    "test": _PART,
    "unused": _PART,
    "other_columns": pa.DataFrameSchema({"_key": pa.Column(str)}),
    "timeline": pa.DataFrameSchema(),
    "test_keys": pa.DataFrameSchema({"key": pa.Column("uint64")}, strict=True),
    "row_audit": pa.DataFrameSchema(
        {
            **_KEYED,
            "conflict": pa.Column(bool),
            "label_suspicion": pa.Column(float, _SHARE),
            "suspect_label": pa.Column(bool),
            "outlier_score": pa.Column(float),
            "outlier": pa.Column(bool),
        }
    ),
    "trials": pa.DataFrameSchema(
        {
            "trial": pa.Column(unique=True),
            "family": pa.Column(str),
            "settings": pa.Column(str),
            "status": pa.Column(str),
            "metric": pa.Column(str),
            "train_score": pa.Column(float, nullable=True),
            "validation_score": pa.Column(float, nullable=True),
        }
    ),
    "curves": pa.DataFrameSchema(
        {name: pa.Column(nullable=name in ("rate", "loss")) for name in ("trial", "step", "rate", "loss")}
    ),
    "held_out": pa.DataFrameSchema({**_KEYED, r"output_\d+": pa.Column(float, regex=True)}),
    "ruled": pa.DataFrameSchema({**_ROW, "class": pa.Column("int64", pa.Check.ge(-1))}, strict=True),
    "backtest_predictions": pa.DataFrameSchema({**_KEYED, r"output_\d+": pa.Column(float, regex=True)}),
    "backtest": pa.DataFrameSchema(
        {
            **{name: pa.Column(str) for name in ("period", "fitted_through", "metric")},
            "rows": pa.Column("int64", pa.Check.ge(1)),
            **{name: pa.Column(float, nullable=True) for name in ("retrained", "frozen")},
        },
        strict=True,
    ),
    "drift": pa.DataFrameSchema({"column": pa.Column(), "psi": pa.Column(nullable=True)}),
    "segments": pa.DataFrameSchema(
        {
            **{name: pa.Column(str) for name in ("column", "segment", "metric")},
            "rows": pa.Column("int64", pa.Check.ge(0)),
            **{name: pa.Column(float, nullable=True) for name in ("value", "low", "high")},
        },
        strict=True,
    ),
    "predictions": pa.DataFrameSchema(
        {
            **_KEYED,
            "actual": pa.Column(),
            "prediction": pa.Column(),
            "probability_.*": pa.Column(float, _SHARE, regex=True, required=False),
        }
    ),
}
