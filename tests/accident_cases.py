"""The benchmark's accidents, and its way to audit a table without Prefect."""

from pathlib import Path

import pytest

# Only for these imports, since other benchmarks are named like folders of tests.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    from accident_shapes import Base, accidents_of
    from accident_tables import ACCIDENTS, applicants, days_after, immature_zero, reloaded, snapshots
    from accidents import divided, doubts, spec_of, surveyed, try_accident

__all__ = [
    "ACCIDENTS", "Base", "accidents_of", "applicants", "days_after", "divided", "doubts", "immature_zero",
    "reloaded", "snapshots", "spec_of", "surveyed", "try_accident",
]  # fmt: skip
