"""The step that sets the tested model against the best forecast that needs none."""

from hedgerow.learners.metrics import METRICS
from hedgerow.schemas.evaluation import Benchmark
from hedgerow.schemas.handles import AllRows, Artifact
from hedgerow.tasks.split import Parts
from hedgerow.tasks.step import Result, step
from hedgerow.workspace.store import Out

_MOST_CODES = 2_000


class Naive(Result):
    benchmark: Benchmark | None = None


@step(sees_test_rows=True, is_shown=False)
def naive_forecast(
    _: Out,
    model: Artifact,
    test: AllRows,
    scores: AllRows,
    table: AllRows,
    parts: Parts,
    metric: str,
    seed: int,
) -> Naive:
    """Belongs to the look that gave `scores`, and decides nothing."""
    import pandas as pd

    from hedgerow.evaluation.naive import naive_benchmark
    from hedgerow.evaluation.scored import scored_rows
    from hedgerow.model.file import read_model
    from hedgerow.tables.key_names import naming
    from hedgerow.tables.typing.numbers import has_fractions
    from hedgerow.workspace.parquet import columns_of, read_frame

    fitted, contract = read_model(model.path)
    problem, stored = fitted.problem, set(columns_of(table))
    roles = (problem.target, problem.weight, problem.exposure, problem.time, problem.window_from)
    own = list(dict.fromkeys(["_row", "_group", *filter(None, roles)]))
    # An ignored column may be a leak, so only one that is named as a key is tried.
    named = [*contract.grouping, *(name for one in contract.related.values() for name in one.key)]
    named += [name for name in contract.ignored if naming(name)]
    offered = sorted(
        contract.inputs, key=lambda name: (-naming(name), contract.inputs[name].type == "number")
    )
    names = [name for name in dict.fromkeys([*named, *offered]) if name in stored and name not in own]
    columns = read_frame(table, ["_row", *names])
    known = pd.concat([read_frame(part, own) for part in (parts.train, parts.validation)])
    known, rows = (one.merge(columns, on="_row") for one in (known, read_frame(test, own)))

    def is_key(name: str) -> bool:
        values = known[name]
        if values.dtype.kind != "f" or name in named:
            return values.dtype.kind != "M"
        return not has_fractions(values) and (naming(name) > 0 or values.nunique() <= _MOST_CODES)

    outputs = [f"probability_{label}" for label in problem.classes] or ["prediction"]
    predicted = read_frame(scores, ["_row", *outputs]).set_index("_row").loc[rows["_row"]].to_numpy()
    scored, keys = scored_rows(rows, predicted, problem, fitted.cutoff), list(filter(is_key, names))
    return Naive(benchmark=naive_benchmark(known, rows, scored, problem, keys, METRICS[metric], seed))
